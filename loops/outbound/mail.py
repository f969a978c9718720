"""Sends one email through the server that EMAIL_URL names."""

import smtplib
from contextlib import suppress
from email.header import Header
from email.utils import format_datetime, parseaddr
from typing import Any, cast

from django.conf import settings
from django.core.mail import EmailMessage, get_connection
from django.core.mail.backends import smtp
from django.core.mail.message import MIMEMixin, sanitize_address

from common.values.codec import shorten
from loops.models import Delivery, Download
from loops.outbound.failures import CallFailed

NOT_CONFIGURED = "No mail server is configured. Set EMAIL_URL, such as smtp+tls://user:password@host:587."


def send_mail(delivery: Delivery) -> None:
    if not settings.EMAIL_URL:
        raise CallFailed("email_not_configured", f"{NOT_CONFIGURED} Then resend this delivery.")
    message, backend = _compose(delivery), get_connection()
    try:
        backend.open()
        refused = _hand_over(message, backend)
    except smtplib.SMTPRecipientsRefused as error:
        is_transient = any(code < 500 for code, _ in error.recipients.values())
        raise CallFailed("email_failed", _refusals(error.recipients), is_transient=is_transient) from None
    except smtplib.SMTPResponseException as error:
        # A wrong password is the operator's to mend, and no fault of this message.
        is_transient = error.smtp_code < 500 or isinstance(error, smtplib.SMTPAuthenticationError)
        cause = f"The mail server answered {_reply(error.smtp_code, error.smtp_error)}."
        raise CallFailed("email_failed", cause, is_transient=is_transient) from None
    except OSError as error:
        raise CallFailed("email_failed", f"The mail server cannot be used: {error}.", is_transient=True) from None
    finally:
        # The message is accepted or not by now, however the goodbye goes.
        with suppress(OSError):
            backend.close()
    if refused:
        raise CallFailed("email_failed", f"{_refusals(refused)} The other recipients have the message.")


def _compose(delivery: Delivery) -> EmailMessage:
    content, domain = delivery.message, parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2]
    headers = {
        # The same on every attempt, so that a copy can be recognised.
        "Message-ID": f"<{delivery.id}@{domain.encode('idna').decode()}>",
        "Date": format_datetime(delivery.created_at),
        "Auto-Submitted": "auto-generated",
    }
    message = EmailMessage(_subject(content["subject"]), content["body"], to=content["to"], headers=headers)
    for id in content["attach"]:
        file = Download.objects.get(pk=id)
        # A part of type text would have its line ends rewritten, also those inside a cell.
        is_text = file.media_type.startswith("text/")
        message.attach(file.filename, bytes(file.content), "application/octet-stream" if is_text else file.media_type)
    return message


def _subject(text: str) -> str:
    """Mail programs decode whatever looks like an encoded word, so text that does is encoded in its turn."""
    if text.isascii() and "=?" not in text:
        return text
    # With its name, the first word fits the first line. Otherwise the subject would gain a leading space.
    return Header(text, "utf-8", header_name="Subject").encode(linesep="")


def _hand_over(message: EmailMessage, backend: Any) -> dict[str, Any]:
    """Returns the recipients that were refused while others were accepted, which Django would not report."""
    if not isinstance(backend, smtp.EmailBackend):
        backend.send_messages([message])
        return {}
    sender, *recipients = (sanitize_address(each, "utf-8") for each in (message.from_email, *message.recipients()))
    assert backend.connection
    content = cast(MIMEMixin, message.message()).as_bytes(linesep="\r\n")
    return backend.connection.sendmail(sender, recipients, content)


def _refusals(refused: dict[str, Any]) -> str:
    return f"The mail server refused {', '.join(f'{who} ({_reply(*reply)})' for who, reply in refused.items())}."


def _reply(code: int, text: bytes | str) -> str:
    said = text.decode(errors="replace") if isinstance(text, bytes) else text
    return shorten(" ".join(f"{code} {said}".replace("\0", " ").split()), 200)
