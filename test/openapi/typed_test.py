"""An application's and an administrator's work, with nothing but the generated client. mypy --strict checks this file."""

import base64
import io
import os
import unittest
from typing import TypeVar

from checked import SETTINGS, TOKEN
from ferry_client import AuthenticatedClient, Client, models
from ferry_client.api.default import (
    ack_hold, browse, get, get_raw, list_queues, login, logout, put, put_raw, readiness, remove_message, run_mqsc, set_queue,
    show_message, show_message_raw, show_queue, who_am_i,
)
from ferry_client.types import UNSET, File, Unset

T = TypeVar("T")


def of(kind: type[T], value: object) -> T:
    assert isinstance(value, kind), value
    return value


def definition(**attributes: object) -> models.Definition:
    return models.Definition.from_dict(attributes)


def refusal(answer: object) -> models.Error:
    return of(models.Refusal, answer).error


admin = AuthenticatedClient(token=TOKEN, **SETTINGS)


class Logins(unittest.TestCase):
    def test_token(self) -> None:
        self.assertEqual(of(models.Login, who_am_i.sync(client=admin)).user, "admin")

    def test_password(self) -> None:
        rita = AuthenticatedClient(prefix="Basic", token=base64.b64encode(b"rita:secret").decode(), **SETTINGS)
        self.assertEqual(of(models.Login, who_am_i.sync(client=rita)).user, "rita")
        answer = set_queue.sync_detailed("NOT.HERS", client=rita, body=definition())
        self.assertEqual((answer.status_code, refusal(answer.parsed).reason_name), (403, "MQRC_NOT_AUTHORIZED"))

    def test_cookie(self) -> None:
        browser = Client(**SETTINGS)
        self.assertEqual(readiness.sync_detailed(client=browser).status_code, 200)
        self.assertEqual(who_am_i.sync_detailed(client=browser).status_code, 401)
        login.sync(client=browser, body=models.Credentials(username="rita", password="secret"))
        (secret,) = browser.get_httpx_client().cookies.values()
        for client in browser, Client(cookies={"LtpaToken2": secret}, **SETTINGS):
            self.assertEqual(of(models.Login, who_am_i.sync(client=client)).user, "rita")
        logout.sync(client=browser)
        self.assertEqual(who_am_i.sync_detailed(client=browser).status_code, 401)


class Administration(unittest.TestCase):
    def test_paging(self) -> None:
        names = [f"PAGED.{i}" for i in range(5)]
        for name in names:
            self.assertEqual(set_queue.sync_detailed(name, client=admin, body=definition()).status_code, 201)
        pages: list[list[str]] = []
        cursor: str | Unset = UNSET
        while not pages or cursor:
            page = of(models.QueueList, list_queues.sync(client=admin, name="PAGED.*", max_=2, cursor=cursor))
            pages.append([queue.name for queue in page.queues])
            cursor = page.cursor
        self.assertEqual(pages, [names[:2], names[2:4], names[4:]])

    def test_chosen_fields(self) -> None:
        set_queue.sync("CHOSEN", client=admin, body=definition())
        page = of(models.QueueList, list_queues.sync(client=admin, name="CHOSEN", fields="depth"))
        self.assertEqual([queue.to_dict() for queue in page.queues], [{"name": "CHOSEN", "status": {"depth": 0}}])

    def test_a_guarded_change(self) -> None:
        set_queue.sync("GUARDED", client=admin, body=definition(max_depth=10))
        read = show_queue.sync_detailed("GUARDED", client=admin)
        queue, tag = of(models.Queue, read.parsed), read.headers["ETag"]
        of(models.Attributes, queue.attributes)["max_depth"] = 20
        changed = set_queue.sync("GUARDED", client=admin, body=models.Definition.from_dict(queue.to_dict()), if_match=tag)
        self.assertEqual(of(models.Attributes, of(models.Queue, changed).attributes)["max_depth"], 20)
        self.assertEqual(set_queue.sync_detailed("GUARDED", client=admin, body=definition(max_depth=30), if_match=tag).status_code, 412)

    def test_mqsc_on_another_member(self) -> None:
        other = os.environ["OTHER_MEMBER"]
        result = run_mqsc.sync(client=admin, body=File(io.BytesIO(b"DEFINE QLOCAL(THERE)")), ferry_member=other)
        self.assertEqual(of(models.MQSCResult, result).reason, 0)
        self.assertEqual(of(models.Queue, show_queue.sync("THERE", client=admin, ferry_member=other)).name, "THERE")
        self.assertEqual(refusal(show_queue.sync("THERE", client=admin)).reason, 2085)


class Messages(unittest.TestCase):
    def test_put_browse_get(self) -> None:
        set_queue.sync("APP/ORDERS", client=admin, body=definition())
        batch = [models.Message(text=region, properties=models.Properties.from_dict({"region": region})) for region in ("north", "south")]
        self.assertEqual(len(of(models.PutResult, put.sync("APP/ORDERS", client=admin, body=models.Batch(messages=batch))).message_ids), 2)

        (south,) = of(models.Page, browse.sync("APP/ORDERS", client=admin, selector="region = 'south'")).messages
        stored = of(str, south.stored_id)
        self.assertEqual(of(models.Message, show_message.sync("APP/ORDERS", stored, client=admin)).text, "south")
        self.assertEqual(of(File, show_message_raw.sync("APP/ORDERS", stored, client=admin)).payload.read(), b"south")
        remove_message.sync("APP/ORDERS", stored, client=admin)
        self.assertEqual(refusal(show_message.sync("APP/ORDERS", stored, client=admin)).reason, 2033)

        self.assertEqual(refusal(get.sync("APP/ORDERS", client=admin, selector="region =")).reason, 2459)
        got = of(models.Got, get.sync("APP/ORDERS", client=admin, max_=10, hold="10m"))
        self.assertEqual([m.text for m in got.messages], ["north"])
        of(models.State, ack_hold.sync(of(str, got.hold), client=admin))
        self.assertEqual(of(models.Page, browse.sync("APP/ORDERS", client=admin)).messages, [])

    def test_bytes(self) -> None:
        set_queue.sync("SCANS", client=admin, body=definition())
        of(models.PutResult, put_raw.sync("SCANS", client=admin, body=File(io.BytesIO(bytes(range(256))))))
        self.assertEqual(of(File, get_raw.sync("SCANS", client=admin)).payload.read(), bytes(range(256)))
