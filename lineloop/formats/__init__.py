"""Date formats, laid out by language as Django's FORMAT_MODULE_PATH expects."""
