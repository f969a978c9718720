"""The rules on who may issue an API key for whom. They matter because a key acts, and decides reviews, as its user."""

from django.contrib.auth.models import User
from django.db.models import QuerySet

from lineloop.models import is_service_account


def may_issue_key(issuer: User, owner: User) -> bool:
    """Tell whether the issuer is a superuser, is the owner, or has all the permissions of this service account."""
    if issuer.is_superuser or issuer == owner:
        return True
    return is_service_account(owner) and issuer.has_perms(owner.get_all_permissions())


def key_owners_for(issuer: User) -> QuerySet[User]:
    """List the active users for whom the issuer may issue a key."""
    allowed = [user.pk for user in User.objects.filter(is_active=True) if may_issue_key(issuer, user)]
    return User.objects.filter(pk__in=allowed).order_by("username")
