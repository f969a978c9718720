import socket

import pytest
from django.core.exceptions import ImproperlyConfigured

from lineloop.config.outbound import checked_sender, mail_settings
from loops.models import Delivery, Download
from loops.outbound.delivering import resend
from tests.support.pipelines import define, failure, faults, link, loop, node, require, run, step, warnings, work_off

pytestmark = pytest.mark.usefixtures("database")

FILE = node("file", "download", value=[{"a": "Grüße\nalle"}], filename="Zeilen ä.csv")


def mail(**config):
    return node("mail", "email", {"to": "ap@books.test"} | config)


def send(*nodes, document=None, **options):
    done = run(define(*nodes, **options), document)
    work_off()
    return done


@pytest.mark.parametrize("commit", ["step", "run"])
def test_an_email_arrives_with_its_attachment_byte_for_byte(mailbox, commit):
    body = "Dear all,\n.\n" + "ä" * 2_000
    done = send(FILE, mail(subject="Größe {{ 1.50 }}", body=body, attach=["file"]), commit=commit)
    [message] = mailbox.messages
    [attachment] = message.iter_attachments()
    assert (message["Subject"], message.get_body().get_content().splitlines()) == ("Größe 1.50", body.splitlines())
    assert (attachment.get_filename(), attachment.get_content()) == ("Zeilen ä.csv", Download.objects.get().content)
    assert step(done, "mail")["payload"]["deliveryId"] in message["Message-ID"]


@pytest.mark.parametrize(
    ("text", "subject"),
    [
        ("Hello\r\nBcc: other@books.test", "Hello Bcc: other@books.test"),
        ("=?utf-8?q?Paid?= " + "x" * 150, "=?utf-8?q?Paid?= " + "x" * 150),
        ("Prüfung " * 20, ("Prüfung " * 20).strip()),
        ("x" * 500, "x" * 199 + "…"),
    ],
)
def test_a_subject_stays_one_line_of_text(mailbox, text, subject):
    send(mail(subject="{{ upload.payload }}"), document=text)
    assert (mailbox.messages[0]["Subject"], mailbox.envelopes) == (subject, [["ap@books.test"]])


@pytest.mark.parametrize(
    "to",
    [
        "a@books.test, b@books.test",
        " a@books.test; b@books.test; ",
        ["a@books.test", "b@books.test", "a@books.test"],
        '"Müller; Buchhaltung, Süd" <a@books.test>, B <b@books.test>',
    ],
)
def test_recipients_are_read_as_people_write_them(mailbox, to):
    send(mail(to="{{ upload.payload }}"), document=to)
    assert mailbox.envelopes == [["a@books.test", "b@books.test"]]


@pytest.mark.parametrize(
    "to", ["", "nobody", [], 7, "a@books.test\nBcc: b@books.test", [f"a{n}@books.test" for n in range(51)]]
)
def test_what_is_no_address_is_refused(mailbox, to):
    assert faults(define(mail(to=to))) == [("invalid_config", "mail")]
    assert failure(send(mail(to="{{ upload.payload }}"), document=to))[0] == "invalid_address"


@pytest.mark.parametrize(
    ("domain", "encoded"),
    [("straße.test", "xn--strae-oqa.test"), ("Bücher.test", "xn--bcher-kva.test"), ("ας.test", "xn--mxa8a.test")],
)
def test_a_domain_keeps_its_letters(mailbox, settings, domain, encoded):
    settings.DEFAULT_FROM_EMAIL = checked_sender(f"Büro <me@{domain}>")
    send(mail(to=f"Jürgen <ap@{domain}>"))
    [message] = mailbox.messages
    assert mailbox.envelopes == [[f"ap@{encoded}"]]
    assert (message["To"], message["From"]) == (f"Jürgen <ap@{encoded}>", f"Büro <me@{encoded}>")
    assert message["Message-ID"].endswith(f"@{encoded}>")
    assert mail_settings(f"smtp://{domain}")["EMAIL_HOST"] == encoded


def test_a_domain_that_has_no_ascii_form_is_refused():
    assert faults(define(mail(to="ap@a\u2603.test"))) == [("invalid_config", "mail")]
    with pytest.raises(ImproperlyConfigured, match="LINELOOP_EMAIL_FROM"):
        checked_sender("me@a\u2603.test")


def test_by_default_it_tells_of_the_failure(mailbox):
    check = require("{{ loop.payload.item > 0 }}", message="Not <positive>", field="amount")
    edges = [link("upload", "loop"), link("oops", "mail")]
    failed = send(loop(), check, node("oops", "catch"), mail(), document=[1, -1], edges=edges)
    [message] = mailbox.messages
    assert message["Subject"] == "test: a run has failed"
    assert "- Error, line 2, amount: Not <positive>" in message.get_content()
    assert failed["id"] in message.get_content()


def test_in_a_repeat_on_a_failure_branch_it_tells_of_that_failure(mailbox):
    nodes = (
        require(False, inside=None, message="Not today"),
        node("each", "repeat", times=1),
        mail() | {"parent": "each"},
    )
    send(*nodes, document=1, edges=[link("upload", "require"), link("require", "each", when="failure")])
    [message] = mailbox.messages
    assert (message["Subject"], "Not today" in message.get_content()) == ("test: a run has failed", True)


def test_by_default_it_names_a_tables_row_as_the_file_numbers_it(mailbox):
    check = require("{{ loop.payload.item.sku != 'B' }}", message="Unknown")
    nodes = [node("extract", "extract"), loop("{{ extract.payload.lineItems }}"), check, node("oops", "catch"), mail()]
    edges = [link("upload", "extract"), link("extract", "loop"), link("oops", "mail")]
    send(*nodes, document=b"sku,price\nA,1\n\nB,2\n", edges=edges)
    assert mailbox.messages[0].get_content().startswith("A run of test has failed at require, row 4:")


def test_without_a_mail_server_publishing_warns_and_the_delivery_says_so(request):
    assert warnings(define(mail())) == [("email_not_configured", "mail")]
    assert send(mail())["status"] == "completed"
    assert "EMAIL_URL" in Delivery.objects.get(status="failed").last_error
    mailbox = request.getfixturevalue("mailbox")
    resend(Delivery.objects.get())
    work_off()
    assert (len(mailbox.messages), warnings(define(mail()))) == (1, [])


@pytest.mark.parametrize(("reply", "status"), [("451 Try later", "pending"), ("550 No such user", "failed")])
def test_a_refusal_is_retried_unless_it_is_final(mailbox, reply, status):
    mailbox.refusals["ap@books.test"] = reply
    send(mail())
    assert reply in Delivery.objects.get(status=status).last_error


def test_a_recipient_who_is_refused_among_others_is_reported(mailbox):
    mailbox.refusals["b@books.test"] = "550 No such user"
    send(mail(to=["a@books.test", "b@books.test"]))
    assert "refused b@books.test" in Delivery.objects.get(status="failed").last_error
    assert mailbox.envelopes == [["a@books.test"]]


def test_a_recipient_who_is_put_off_gets_the_mail_later_and_the_others_only_once(mailbox):
    mailbox.refusals = {"b@books.test": "451 Try later", "c@books.test": "452 Too many", "d@books.test": "550 Unknown"}
    send(mail(to="Ä <a@books.test>, B <b@books.test>, c@books.test, d@books.test"))
    for name, status in [("b", "pending"), ("c", "pending"), ("d", "failed")]:
        work_off()
        del mailbox.refusals[f"{name}@books.test"]
        assert f"{name}@books.test" in Delivery.objects.get(status=status).last_error
        resend(Delivery.objects.get())
    work_off()
    assert mailbox.envelopes == [[f"{name}@books.test"] for name in "abcd"]
    assert len({(message["To"], message["Message-ID"]) for message in mailbox.messages}) == 1
    resend(Delivery.objects.get(status="delivered"))
    work_off()
    assert len(mailbox.envelopes[-1]) == 4


def test_a_mail_server_that_is_down_is_tried_again(mailbox, settings):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        settings.EMAIL_PORT = not_listening.getsockname()[1]
        send(mail())
    assert "refused" in Delivery.objects.get(status="pending").last_error


def test_only_a_download_that_is_upstream_can_be_attached():
    assert faults(define(mail(attach=["file"]), FILE)) == [("unknown_reference", "mail")]
    assert faults(define(mail(attach=["upload"]))) == [("invalid_config", "mail")]


@pytest.mark.parametrize(("commit", "made"), [("step", False), ("run", True)])
def test_an_email_does_not_go_without_a_file_that_was_skipped_or_dropped(mailbox, commit, made):
    edges = [link("upload", "file", {"if": made}), link("upload", "require"), link("oops", "mail")]
    nodes = FILE, require(False, inside=None), node("oops", "catch"), mail(attach=["file"])
    assert step(send(*nodes, edges=edges, commit=commit), "mail")["error"]["code"] == "attachment_missing"
    assert mailbox.messages == []


def test_email_url_has_the_usual_ports_and_a_wrong_one_is_not_quoted():
    ports = [mail_settings(f"{scheme}://mail.test")["EMAIL_PORT"] for scheme in ("smtp", "smtp+tls", "smtp+ssl")]
    assert ports == [25, 587, 465]
    with pytest.raises(ImproperlyConfigured, match="EMAIL_URL") as refusal:
        mail_settings("smtp://me:s3cret/word@mail.test")
    assert "s3cret" not in str(refusal.value)
