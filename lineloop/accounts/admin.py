"""The admin pages for issuing, changing and revoking API keys."""

from typing import Any, cast

from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import ForeignKey, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.html import format_html

from common.admin import PagesAdmin, minute
from lineloop.accounts.key_owners import key_owners_for, may_issue_key
from lineloop.accounts.keys import issue
from lineloop.models import ApiKey


@admin.register(ApiKey)
class ApiKeyAdmin(PagesAdmin):
    list_display = ("__str__", "user", "role", "allowed_pipelines", "status", "created", "expires")
    search_fields = ("prefix", "user__username")
    actions = ("revoke",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[ApiKey]:
        return super().get_queryset(request).select_related("user").prefetch_related("user__groups")

    def get_readonly_fields(self, request: HttpRequest, obj: ApiKey | None = None) -> tuple[str, ...]:
        return ("owner", "status") if obj else ()

    def get_exclude(self, request: HttpRequest, obj: ApiKey | None = None) -> tuple[str, ...]:
        return ("user",) if obj else ()

    def formfield_for_foreignkey(self, db_field: ForeignKey, request: HttpRequest, **options: Any) -> Any:
        options["queryset"] = key_owners_for(cast(User, request.user))
        options["help_text"] = f"{db_field.help_text} Only a superuser can issue a key for another person's login."
        return super().formfield_for_foreignkey(db_field, request, **options)

    def has_change_permission(self, request: HttpRequest, obj: ApiKey | None = None) -> bool:
        """Allow changes only to a user who could have issued the key.

        Extending a key's life or its pipelines grants as much as issuing it. Any key can be revoked from the list.
        """
        may_issue = obj is None or may_issue_key(cast(User, request.user), obj.user)
        return may_issue and super().has_change_permission(request, obj)

    @admin.display(description="User")
    def owner(self, key: ApiKey) -> str:
        """Show the user's name without a link, which only a superuser could follow."""
        return key.user.get_username()

    def role(self, key: ApiKey) -> str:
        return "superuser" if key.user.is_superuser else ", ".join(group.name for group in key.user.groups.all())

    @admin.display(description="Pipelines")
    def allowed_pipelines(self, key: ApiKey) -> str:
        return ", ".join(key.pipelines) or "all pipelines"

    def status(self, key: ApiKey) -> str:
        return format_html('<span class="status {0}">{0}</span>', key.state)

    @admin.display(ordering="created_at")
    def created(self, key: ApiKey) -> str:
        return minute(key.created_at)

    @admin.display(ordering="expires_at")
    def expires(self, key: ApiKey) -> str:
        return minute(key.expires_at) if key.expires_at else "Never"

    def save_model(self, request: HttpRequest, obj: ApiKey, form: Any, change: bool) -> None:
        if change:
            obj.save(update_fields=form.changed_data)
        else:
            obj.needs_service_account = obj.user != request.user and not request.user.is_superuser
            obj.new_secret = issue(obj)

    def response_add(self, request: HttpRequest, obj: ApiKey, post_url_continue: str | None = None) -> HttpResponse:
        """Show the secret on a page of its own. An admin message would put it into a cookie."""
        return self.page(request, "secret", title=f"The new key of {obj.user}", secret=obj.new_secret)

    @admin.action(description="Revoke selected keys", permissions=["change"])
    def revoke(self, request: HttpRequest, keys: QuerySet[ApiKey]) -> None:
        active = list(keys.filter(revoked_at=None))
        keys.filter(revoked_at=None).update(revoked_at=timezone.now())
        for key in active:
            self.log_change(request, key, "Revoked.")
        self.message_user(request, f"{len(active)} revoked.")
