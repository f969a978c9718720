"""The base of the admin's forms for records that several people change."""

from typing import Any

from django import forms


class ChangesOnlyForm(forms.ModelForm):
    """Saves only the fields that this user has changed, so that an older page does not undo the work of others.

    The page posts the values that it showed along with the new ones.
    """

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        knows_what_was_shown = not self.is_bound or any(name.startswith("initial-") for name in self.data)
        for field in self.fields.values():
            field.show_hidden_initial = bool(self.instance.pk) and knows_what_was_shown

    def clean(self) -> None:
        super().clean()
        for field in self:
            if not field.field.show_hidden_initial or field.name in self.errors:
                continue
            shown = field.field.hidden_widget().value_from_datadict(self.data, self.files, field.html_initial_name)
            if field.name not in self.changed_data:
                self.cleaned_data[field.name] = getattr(self.instance, field.name)
            elif all(field.field.has_changed(field.initial, value) for value in (shown, field.data)):
                self.add_error(field.name, "Somebody has changed this in the meantime. Open the page again to see it.")
