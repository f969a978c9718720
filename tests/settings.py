"""The product's settings, in a home that is thrown away."""

import atexit
import os
import shutil
import sys
import tempfile

_home = tempfile.mkdtemp(prefix="lineloop-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
# Tests stop and empty their database, so they never get the one of the person who runs them.
for name in [name for name in os.environ if name.startswith(("DATABASE_URL", "EMAIL_URL", "LINELOOP_"))]:
    if name != "LINELOOP_POSTGRES_BIN":
        del os.environ[name]
os.environ["LINELOOP_HOME"] = _home
# The tests start hundreds of processes. Without __pycache__, each would compile the whole project again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

from lineloop.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Otherwise every new test client lists all static files, which takes longer than its requests.
WHITENOISE_AUTOREFRESH = True
