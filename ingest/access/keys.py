import hashlib
import secrets

from django.contrib.auth.models import User
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from ingest.models import ApiKey


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def issue(key: ApiKey) -> str:
    """Saves a new key and returns its secret, which is not kept."""
    secret = f"llk_{secrets.token_hex(24)}"
    key.digest, key.prefix = _digest(secret), secret[:10]
    key.save()
    return secret


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, ApiKey]:
        scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() != "bearer":
            raise AuthenticationFailed("Send an API key as `Authorization: Bearer KEY`.")
        key = ApiKey.objects.select_related("user").filter(digest=_digest(secret.strip())).first()
        if key is None:
            raise AuthenticationFailed("This key is not known.")
        if key.state != "active":
            raise AuthenticationFailed(f"This key is {key.state}.")
        if not key.user.is_active:
            raise AuthenticationFailed("This key's user is inactive.")
        return key.user, key

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"
