"""A Browser with two servers of its cell's, and ways to look at what it made."""

import itertools
from contextlib import contextmanager

from PIL import Image, ImageChops

from proofkit._browser.browser import Browser
from proofkit._evidence.events import Caution
from proofkit._evidence.journal import Journal, Shown
from proofkit._processes.loop import Loop
from proofkit._processes.wait import until
from proofkit._secrets import Redactor, Secret
from tests.browser.site import Site

MAGENTA = (255, 0, 255)


class Rig:
    def __init__(self, journal, browser, site, other, ports):
        self.journal, self.browser, self.site, self.other, self.ports = journal, browser, site, other, ports
        self._names = (f"capture-{number}" for number in itertools.count())
        self._pages = []
        self._since = 0

    def page(self, html=None, headers=None, **options):
        page = self.browser.page(self.site.url, headers or {}, **{"viewport": (640, 400), **options})
        self._pages.append(page)
        if html is not None:
            page.goto(self.site.put(html))
        return page

    def tidy(self):
        while self._pages:
            self._pages.pop().context.close()
        self._since = self.journal.now()

    def still(self, page, **options):
        return self.browser.still(next(self._names), page, **options)

    def image(self, still):
        return Image.open(self.journal.media(still.file)).convert("RGB")

    def until(self, condition):
        return until(condition, 60, sleep=self.browser.pause)

    def events(self, kind):
        return [event.text for event in self.browser.events(self._since) if event.kind == kind]

    def cautions(self, still):
        return "\n".join(each.message for each in self.journal.read(Caution) if repr(still.name) in each.message)

    def showed(self, media, text):
        """Whether sealing would withhold the file if `text` turned out to be a secret."""
        redactor = Redactor([Secret("late", text)])
        return any(redactor.finds(shown.text) for shown in self.journal.read(Shown) if shown.file == media.file)


@contextmanager
def rigged(folder, policy=None):
    journal = Journal.begin(folder / ".proofkit")
    with Site() as site, Site() as other, Loop() as loop:
        ports = {site.port, other.port}
        with Browser(journal, loop, executable=None, headed=False, reachable=policy or ports.copy) as browser:
            yield Rig(journal, browser, site, other, ports)


def where(image, colour):
    """The box round the pixels of exactly this colour, or None."""
    red, green, blue = ImageChops.difference(image, Image.new("RGB", image.size, colour)).split()
    return ImageChops.lighter(ImageChops.lighter(red, green), blue).point(lambda value: 255 * (not value)).getbbox()
