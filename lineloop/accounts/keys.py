"""Issuing and revoking API keys. Only a digest of a key's secret is stored."""

import hashlib
import secrets

from django.utils import timezone

from lineloop.models import ApiKey


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def issue(key: ApiKey) -> str:
    """Give a new key a secret, save the key, and return the secret."""
    secret = f"llk_{secrets.token_hex(24)}"
    key.digest, key.prefix = digest_of(secret), secret[:10]
    key.save()
    return secret


def revoke(key: ApiKey) -> None:
    ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=timezone.now())
