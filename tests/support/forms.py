"""Filling in the page's forms without a browser, as a browser would send them."""

from html.parser import HTMLParser


class Page(HTMLParser):
    """A page as it was when it was opened. `tags` are the names of all its elements, and `text` is what it says."""

    def __init__(self, client, path):
        super().__init__()
        self._client, self._forms, self._open = client, [], None
        self.tags, self.text = set(), ""
        answer = client.get(path)
        assert answer.status_code == 200, answer.text
        self.feed(answer.text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.tags.add(tag)
        if tag == "form":
            self._forms.append({"action": given.get("action"), "fields": {}, "buttons": {}})
        elif tag in ("textarea", "select", "button") and self._forms:
            self._open = tag, given
        elif tag == "option" and ("selected" in given or self._open[1]["name"] not in self._fields):
            self._fields[self._open[1]["name"]] = given.get("value", "")
        elif tag == "input" and "name" in given and (given.get("type") != "checkbox" or "checked" in given):
            self._fields[given["name"]] = given.get("value", "on")

    def handle_endtag(self, tag):
        if tag != "option":
            self._open = None

    def handle_data(self, data):
        self.text += data
        match self._open:
            case "textarea", {"name": name}:
                self._fields[name] = data
            case "button", given:
                sent = {given["name"]: given.get("value")} if "name" in given else {}
                self._forms[-1]["buttons"][data.strip()] = sent

    @property
    def _fields(self):
        return self._forms[-1]["fields"]

    def fields(self, button):
        form = self._form(button)
        return form["fields"] | form["buttons"][button]

    def press(self, button, **typed):
        """Send the first form that has this button, and give the answer."""
        return self._client.post(self._form(button)["action"], data=self.fields(button) | typed)

    def _form(self, button):
        return next(form for form in self._forms if button in form["buttons"])
