"""`scrapy robots edit`: a local page on which to write and test a robots.txt."""

import sys
import webbrowser
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from threading import Thread

from scrapy.settings import BaseSettings

from ..._answers.errors import describe_error
from ..crawl import Crawl
from ..settings import name_ignored
from ..sources import Unreachable, is_site, load, local_file
from ..terminal import complain, show, tell
from .document import Document, LocalDocument
from .page import Page
from .server import Server


def run(options: Namespace, settings: BaseSettings) -> int:
    name = options.source
    with Crawl(settings) as crawl:
        if name is None:
            document = Document("New file")
        elif name == "-" or is_site(name):
            try:
                document = Document(*load(name, crawl))
            except Unreachable as error:  # the browser may hold edits of this site's file
                complain(error)
                document = Document(
                    error.url, local_file(b"", error.url), describe_error(error.cause)
                )
        else:
            document = LocalDocument(Path(name))
    name_ignored(settings, fetched=crawl.started)
    with Server(Page(document), options.port) as server, suppress(KeyboardInterrupt):
        show(server.url)
        sys.stdout.flush()
        tell("The editor is at that address, on this machine only. Press Ctrl-C to stop it.")
        if not options.no_browser:  # some browsers do not return until they are closed
            Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()
    return 0
