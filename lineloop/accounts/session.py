"""The view with which an open admin page checks that the server answers, and that its user is still logged in."""

from django.contrib import admin
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.shortcuts import render


def session_view(request: HttpRequest) -> HttpResponse:
    """Give a script the user's id and CSRF token. Send a person who has just logged in back to the waiting page."""
    if request.headers.get("Accept") == "application/json":
        return JsonResponse({"user": str(request.user.pk), "csrfToken": get_token(request)})
    context = {**admin.site.each_context(request), "title": "You are logged in", "is_nav_sidebar_enabled": False}
    return render(request, "admin/lineloop/logged_in.html", context)
