"""How every page shows a time: always with its zone."""

DATETIME_FORMAT = "Y-m-d H:i T"
DATETIME_WITH_SECONDS = "Y-m-d H:i:s T"
