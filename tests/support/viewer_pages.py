"""The viewer's pages without a browser."""

import html
import io
import re
from dataclasses import dataclass
from http.client import HTTPConnection
from urllib.parse import urlencode

from PIL import Image


@dataclass
class Page:
    url: str
    status: int
    content: bytes

    @property
    def text(self):
        return html.unescape(self.content.decode())

    def all(self, pattern):
        return [html.unescape(each) for each in re.findall(pattern, self.content.decode(), re.DOTALL)]

    @property
    def ids(self):
        assert self.status == 200, self.notices
        return self.all(r'class="step"[^>]*>id (.*?)</a>')

    @property
    def notices(self):
        return self.all(r'<p class="notice"[^>]*>(.*?)</p>')

    @property
    def photos(self):
        """Those of the rows' pictures that the server gives."""
        addresses = self.all(r'<(?:image href|img class="photo" src)="(/photo/\w+)"')
        return [Image.open(io.BytesIO(get(self.url, each).content)) for each in addresses]

    def turns(self):
        """The role of each turn, and its texts and the names of its images."""
        found = re.findall(
            r'<span class="role">(.*?)</span>(.*?)(?=<span class="role">|<h3>)', self.text, re.DOTALL
        )
        part = r'<div class="text[^>]*>(.*?)</div>|<img [^>]*alt="(.*?)"'
        return [(role, *map("".join, re.findall(part, parts, re.DOTALL))) for role, parts in found]


def get(url, path, headers=None, **query):
    """Asks again while the page waits for a dataset, as its script does."""
    connection = HTTPConnection(url.removeprefix("http://"))
    try:
        while True:
            connection.request("GET", f"{path}?{urlencode(query)}" if query else path, headers=headers or {})
            response = connection.getresponse()
            page = Page(url, response.status, response.read())
            if b'id="pending"' not in page.content:
                return page
    finally:
        connection.close()
