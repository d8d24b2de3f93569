"""The console's app on moto, used as a browser would use it, but with no JavaScript."""

import json
import re
from html import unescape
from urllib.parse import parse_qs, urlsplit

from sluice_cli.services.connection import Connection
from sluice_cli.services.stack import StackOptions
from sluice_cli.web.access import Access
from sluice_cli.web.app import create_app
from sluice_cli.web.console import Console
from sluice_cli.web.tasks import Tasks

PORT = 8123
ORIGIN = f"http://127.0.0.1:{PORT}"


def words(response):
    """What a reader sees."""
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def links(response):
    return [unescape(each) for each in re.findall(r'<a [^>]*href="(/[^"]*)"', response.text)]


def letter_keys(response):
    queries = (parse_qs(urlsplit(link).query) for link in links(response) if "/letter?" in link)
    return [query["key"][0] for query in queries]


def failed_job(order, cause="Unknown product", **fields):
    """The arguments of `MotoStack.send` for a letter from the queue `orders`."""
    fault = {"MT-Fault-ExceptionType": "ArgumentException", "MT-Fault-Message": cause}
    fault |= {"MT-Fault-InputAddress": "amazonsqs://local/orders"}
    fault |= {"MT-Fault-StackTrace": "   at Shop.Orders.Place() in /src/Orders.cs:line 7"}
    return "dlq", f"id-{order}", json.dumps({"order": f"A-{order}", **fields}), fault


class ConsoleRig:
    def __init__(self, *, is_read_only=False):
        connection = Connection(StackOptions())
        self.tasks, self.access = Tasks(connection.note), Access(is_read_only, PORT)
        self.app = create_app(Console(connection, self.tasks, self.access))
        self.app.config["SERVER_NAME"] = f"127.0.0.1:{PORT}"
        self.client = self.app.test_client()
        self.client.get(self.access.link)

    def get(self, address, **query):
        return self.client.get(address, query_string=query or None, follow_redirects=True)

    def post(self, address, **fields):
        headers = {"Origin": ORIGIN}
        return self.client.post(address, data=fields, headers=headers, follow_redirects=True)

    def confirm(self, proposal, **fields):
        return self.post(f"{proposal.request.path}/confirm", **fields)

    def changing_addresses(self):
        """One for each route that takes a POST."""
        rules = (rule for rule in self.app.url_map.iter_rules() if "POST" in rule.methods)
        return [re.sub(r"<.*?>", "pause", rule.rule) for rule in rules]
