"""The base of the admin's forms for records that several people change."""

from collections.abc import Iterable
from typing import Any, cast

from django import forms
from django.db.models import Manager
from django.utils.safestring import SafeString


class _RememberingField(forms.BoundField):
    """Remembers the value that the first page showed, when a refused form is shown again.

    Django forgets it for a date with a time and for an empty list, and the user's change would then not count as one.
    """

    @property
    def shown(self) -> Any:
        return self.field.hidden_widget().value_from_datadict(self.form.data, self.form.files, self.html_initial_name)

    def as_widget(self, widget: Any = None, attrs: Any = None, only_initial: bool = False) -> SafeString:
        if only_initial and self.form.is_bound:
            return widget.render(self.html_initial_name, self.shown)
        return super().as_widget(widget, attrs, only_initial)


class ChangesOnlyForm(forms.ModelForm):
    """Saves only the fields that this user has changed, so that an older page does not undo the work of others.

    The page posts the values that it showed along with the new ones.
    """

    bound_field_class = _RememberingField

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        knows_what_was_shown = not self.is_bound or any(name.startswith("initial-") for name in self.data)
        for field in self.fields.values():
            # A disabled field cannot change, and may hold a password's hash.
            field.show_hidden_initial = bool(self.instance.pk) and knows_what_was_shown and not field.disabled

    def clean(self) -> None:
        super().clean()
        for field in cast(Iterable[_RememberingField], self):
            if not field.field.show_hidden_initial or field.name in self.errors:
                continue
            if field.name not in self.changed_data:
                current = getattr(self.instance, field.name)
                self.cleaned_data[field.name] = list(current.all()) if isinstance(current, Manager) else current
            elif all(field.field.has_changed(field.initial, value) for value in (field.shown, field.data)):
                self.add_error(field.name, "Somebody has changed this in the meantime. Open the page again to see it.")
