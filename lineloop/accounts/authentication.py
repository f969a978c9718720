"""Authenticating a request by its API key.

One query loads the key, its user and the user's permissions. None of them outlives the request, so a revoked key or a
changed role takes effect at once.
"""

from functools import lru_cache
from typing import Any

from django.contrib.auth.models import Permission, User
from django.core.exceptions import PermissionDenied
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from lineloop.accounts.keys import digest_of
from lineloop.models import ApiKey
from lineloop.queries import select_key_with_permissions


class KeyAuthentication(BaseAuthentication):
    """DRF's authentication for `Authorization: Bearer KEY`."""

    def authenticate(self, request: Request) -> tuple[User, ApiKey]:
        scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() != "bearer":
            raise AuthenticationFailed("Send an API key as `Authorization: Bearer KEY`.")
        found = select_key_with_permissions(digest_of(secret.strip()))
        if found is None:
            raise AuthenticationFailed("This key is not known.")
        key, permission_ids = found
        if not key.user.is_active:
            raise AuthenticationFailed("This key's user is inactive.")
        if key.state != "active":
            raise AuthenticationFailed(f"This key is {key.state}.")
        key.user.preloaded_permissions = _permission_names(permission_ids)  # type: ignore[attr-defined]
        return key.user, key

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class PreloadedPermissionsBackend:
    """An authorization backend that answers from the permissions that KeyAuthentication has loaded.

    It saves the two queries that ModelBackend would make for each request. It logs nobody in.
    """

    def authenticate(self, request: Any, **credentials: Any) -> None:
        return None

    def has_perm(self, user_obj: User, perm: str, obj: Any = None) -> bool:
        permissions = getattr(user_obj, "preloaded_permissions", None)
        if permissions is None or obj is not None:
            return False
        if perm not in permissions:
            # Django takes this as a final no. After False, it would go on to ask ModelBackend.
            raise PermissionDenied
        return True


@lru_cache(maxsize=256)
def _permission_names(ids: frozenset[int]) -> frozenset[str]:
    """Return each permission's name, as `app_label.codename`. Only a migration changes it, so it can be cached."""
    names = Permission.objects.filter(pk__in=ids).values_list("content_type__app_label", "codename")
    return frozenset(map(".".join, names))
