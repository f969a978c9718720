"""The admin of users. One who has acted is deactivated instead of deleted, so that the records keep their name."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.auth import admin as stock
from django.contrib.auth.models import User
from django.http import HttpRequest

from loops.models import Event, Review, Run, Version

# The records that name a user: their model, the field, and what the user did.
_ACTS: list[tuple[Any, str, str]] = [
    (Run, "user", "uploaded documents"),
    (Review, "decided_by", "decided reviews"),
    (Event, "user", "retried, cancelled or reverted runs"),
    (Version, "published_by", "published pipelines"),
    (LogEntry, "user", "made changes in the admin"),
]

admin.site.unregister(User)


@admin.register(User)
class UserAdmin(stock.UserAdmin):
    list_display = ("username", "email", "first_name", "last_name", "is_staff", "is_active")
    delete_confirmation_template = "admin/lineloop/user/delete.html"
    delete_selected_confirmation_template = "admin/lineloop/user/delete_selected.html"

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Report the users who have acted as protected, each with what they did. Django then deletes nobody."""
        if protected := [(user, acts) for user in objs if (acts := _acts_of(user))]:
            return [], {}, set(), protected
        return super().get_deleted_objects(objs, request)


def _acts_of(user: User) -> list[str]:
    return [act for model, field, act in _ACTS if model.objects.filter(**{field: user}).exists()]
