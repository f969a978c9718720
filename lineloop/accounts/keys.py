import hashlib
import secrets
from functools import lru_cache

from django.contrib.auth.models import Permission, User
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from common.sql import columns, instance, prepared
from lineloop.models import ApiKey

_KEY_WITH_USER = f"""
    SELECT {columns(ApiKey)}, {columns(User)}, ARRAY(
        SELECT permission_id FROM auth_user_user_permissions WHERE user_id = auth_user.id
        UNION ALL SELECT permission_id FROM auth_group_permissions
        WHERE group_id = ANY(ARRAY(SELECT group_id FROM auth_user_groups WHERE user_id = auth_user.id))
    ) FROM lineloop_apikey JOIN auth_user ON auth_user.id = user_id WHERE digest = %s
"""


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def issue(key: ApiKey) -> str:
    """Saves a new key and returns its secret, which is not kept."""
    secret = f"llk_{secrets.token_hex(24)}"
    key.digest, key.prefix = _digest(secret), secret[:10]
    key.save()
    return secret


def _find(secret: str) -> ApiKey | None:
    """With its user and their permissions, in one query. Nothing is cached that an admin can take away."""
    for row in prepared(_KEY_WITH_USER, [_digest(secret)]):
        key = instance(ApiKey, row)
        key.user = instance(User, row[len(ApiKey._meta.concrete_fields) :])
        # Where Django's backend looks before it asks the database.
        vars(key.user)["_perm_cache"] = _permission_names(frozenset(row[-1]))
        return key
    return None


@lru_cache(maxsize=256)
def _permission_names(ids: frozenset[int]) -> frozenset[str]:
    return frozenset(
        map(".".join, Permission.objects.filter(pk__in=ids).values_list("content_type__app_label", "codename"))
    )


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, ApiKey]:
        scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() != "bearer":
            raise AuthenticationFailed("Send an API key as `Authorization: Bearer KEY`.")
        key = _find(secret.strip())
        if key is None:
            raise AuthenticationFailed("This key is not known.")
        if key.state != "active":
            raise AuthenticationFailed(f"This key is {key.state}.")
        if not key.user.is_active:
            raise AuthenticationFailed("This key's user is inactive.")
        return key.user, key

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"
