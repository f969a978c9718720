"""The admin pages for issuing, changing and revoking API keys."""

from typing import Any, cast

from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.db.models import ForeignKey, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.urls import URLPattern, reverse
from django.utils.html import format_html

from common.admin import PagesAdmin, minute, require
from lineloop.accounts.key_form import ApiKeyForm
from lineloop.accounts.key_owners import key_owners_for, may_issue_key
from lineloop.accounts.keys import issue, revoke
from lineloop.models import ApiKey

# The session's record of which key each sent form has issued.
_ISSUED = "issued_keys"


@admin.register(ApiKey)
class ApiKeyAdmin(PagesAdmin):
    form = ApiKeyForm
    list_display = ("__str__", "user", "role", "allowed_pipelines", "status", "created", "expires")
    search_fields = ("prefix", "user__username")
    actions = ("revoke",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[ApiKey]:
        return super().get_queryset(request).select_related("user").prefetch_related("user__groups")

    def get_readonly_fields(self, request: HttpRequest, obj: ApiKey | None = None) -> tuple[str, ...]:
        return ("owner", "status") if obj else ()

    def get_fields(self, request: HttpRequest, obj: ApiKey | None = None) -> tuple[str, ...]:
        return ("owner", "status", "pipelines", "expires_at") if obj else ("user", "pipelines", "expires_at", "visit")

    def formfield_for_foreignkey(self, db_field: ForeignKey, request: HttpRequest, **options: Any) -> Any:
        options["queryset"] = key_owners_for(cast(User, request.user))
        options["help_text"] = f"{db_field.help_text} Only a superuser can issue a key for another person's login."
        return super().formfield_for_foreignkey(db_field, request, **options)

    def has_change_permission(self, request: HttpRequest, obj: ApiKey | None = None) -> bool:
        """Allow changes only to a user who could have issued the key.

        Extending a key's life or its pipelines grants as much as issuing it. Any key can be revoked.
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
        why = key.suspension if key.state == "suspended" else ""
        return format_html('<span class="status {0}">{0}</span> <span class="quiet">{1}</span>', key.state, why)

    @admin.display(ordering="created_at")
    def created(self, key: ApiKey) -> str:
        return minute(key.created_at)

    @admin.display(ordering="expires_at")
    def expires(self, key: ApiKey) -> str:
        return minute(key.expires_at) if key.expires_at else "Never"

    def get_urls(self) -> list[URLPattern]:
        return [self.route("<int:object_id>/revoke/", self.revoke_view, "revoke"), *super().get_urls()]

    def add_view(self, request: HttpRequest, *args: Any, **options: Any) -> HttpResponse:
        """Issue a key, unless this very form has issued one: reloading the page with the secret sends it again."""
        if issued := request.session.get(_ISSUED, {}).get(request.POST.get("visit")):
            text = "This form has already issued this key, and its secret is shown only once."
            messages.warning(request, f"{text} If you did not copy it, revoke the key and add another.")
            return redirect("admin:lineloop_apikey_change", issued)
        return super().add_view(request, *args, **options)

    def save_model(self, request: HttpRequest, obj: ApiKey, form: Any, change: bool) -> None:
        if change:
            obj.save(update_fields=form.changed_data)
        else:
            obj.needs_service_account = obj.user != request.user and not request.user.is_superuser
            obj.new_secret = issue(obj)
            if visit := form.cleaned_data["visit"]:
                request.session[_ISSUED] = request.session.get(_ISSUED, {}) | {str(visit): obj.pk}

    def response_add(self, request: HttpRequest, obj: ApiKey, post_url_continue: str | None = None) -> HttpResponse:
        """Show the secret on a page of its own. An admin message would put it into a cookie."""
        return self.page(request, "secret", title=f"The new key of {obj.user}", secret=obj.new_secret)

    def revoke_view(self, request: HttpRequest, object_id: int) -> HttpResponse:
        require(request, "lineloop.change_apikey")
        key = self.visible(request, object_id)
        back = reverse("admin:lineloop_apikey_change", args=[key.pk])
        return self._confirm_and_revoke(request, [key], back)

    @admin.action(description="Revoke selected keys", permissions=["change"])
    def revoke(self, request: HttpRequest, keys: QuerySet[ApiKey]) -> HttpResponse:
        return self._confirm_and_revoke(request, list(keys), request.get_full_path())

    def _confirm_and_revoke(self, request: HttpRequest, keys: list[ApiKey], back: str) -> HttpResponse:
        if "confirmed" not in request.POST:
            title = f"Revoke the key {keys[0]}?" if len(keys) == 1 else f"Revoke {len(keys)} keys?"
            return self.page(request, "revoke", title=title, keys=keys, back=back)
        revoked = [key for key in keys if revoke(key)]
        for key in revoked:
            self.log_change(request, key, "Revoked.")
        self.message_user(request, f"{len(revoked)} {pluralize(len(revoked), 'key was,keys were')} revoked.")
        return redirect(back)
