"""Calls the routes through the generated client, so that each answer is checked against its schema and parsed into its type."""

import enum
import importlib
import inspect
import io
import os
import pkgutil
import re
import unittest
from typing import Any, get_args, get_type_hints

import checked
from ferry_client import AuthenticatedClient
from ferry_client.api import default
from ferry_client.types import File

admin = AuthenticatedClient(token=checked.TOKEN, **checked.SETTINGS)
MODULES = {module.name.replace("_", ""): module.name for module in pkgutil.iter_modules(default.__path__)}


def call(operation: str, *path: str, **options: Any) -> Any:
    """Gives each argument the type that the generated function declares, and returns the answer's JSON or text."""
    function = importlib.import_module(f"{default.__name__}.{MODULES[operation.lower()]}").sync_detailed
    arguments = dict(zip(inspect.signature(function).parameters, path), **options)
    for name, value in arguments.items():
        declared = get_type_hints(function)[name]
        kind = (get_args(declared) or [declared])[0]
        if kind is File:
            arguments[name] = File(io.BytesIO(value.encode()))
        elif isinstance(value, dict):
            arguments[name] = kind.from_dict(value)
        elif isinstance(kind, enum.EnumMeta):
            arguments[name] = kind(value)
    answer = function(client=admin, **arguments)
    assert answer.status_code < 300, f"{operation}: {answer.status_code} {answer.content}"
    return answer.parsed.to_dict() if hasattr(answer.parsed, "to_dict") else answer.content.decode(errors="replace")


# The operations that define and delete each kind of object, and the attributes of the one named X.
OBJECTS: list[tuple[str, str, dict[str, Any]]] = [
    ("setQueue", "deleteQueue", {}),
    ("setChannel", "deleteChannel", {"type": "RCVR"}),
    ("setClientChannel", "deleteClientChannel", {"connection_name": "127.0.0.1(1)"}),
    ("setTopicObject", "deleteTopicObject", {"topicstr": "x"}),
    ("setSubscription", "unsubscribe", {"topicstr": "x", "destclas": "managed"}),
    ("setProcess", "deleteProcess", {}),
    ("setNamelist", "deleteNamelist", {"names": ["A", "B"]}),
    ("setCommInfo", "deleteCommInfo", {}),
    ("setAuthInfo", "deleteAuthInfo", {"authtype": "IDPWOS"}),
    ("setListener", "deleteListener", {"port": 1}),
    ("setService", "deleteService", {}),
]
RECORD = ("queue", "X", "principal", "rita")

# Options without which a GET is refused.
OPTIONS = {
    "checkChannel": {"address": "127.0.0.1", "queue_manager": "QM9"},
    "listRetained": {"topic": "x"},
    "listDeadLetters": {"queue": "DEAD"},
}
# GETs that this cluster refuses, or that another test calls.
NOT_SWEPT = {"replication", "showMessage", "showMessageRaw"}


class Names(unittest.TestCase):
    def test_no_two_components_share_a_name(self) -> None:
        """Generators such as oapi-codegen make a type of each, whatever its section, and fail if two have the same name."""
        names = [name.replace("_", "").lower() for section in checked.description()["components"].values() for name in section]
        self.assertEqual({name for name in names if names.count(name) > 1}, set())


class Routes(unittest.TestCase):
    def test_routes(self) -> None:
        self.cluster = call("listClusters")["clusters"][0]["name"]
        self.define()
        self.work()
        self.read_everything()
        self.operate()
        self.delete()
        print(f"\n{len(checked.succeeded)} of {len(checked.operations())} operations have succeeded")

    def define(self) -> None:
        for define, _, attributes in OBJECTS:
            call(define, "X", body=attributes)
        call("setQueue", "DEAD", body={})
        call("setQueue", "MODEL", body={"type": "model"})
        call("setQMgr", body={"deadq": "DEAD"})
        call("setAuthorityRecord", *RECORD, body={"rights": ["browse"]})
        call("setChannelAuthRecord", "X", "blockuser", body={"users": ["nobody"]})
        call("setSharedQueue", self.cluster, "SHARED", body={})
        call("setSharedTopic", self.cluster, "SHARED", body={"topicstr": "shared"})
        call("setBalancing", self.cluster, body={"applications": ["x*"]})

    def work(self) -> None:
        message = {"text": "a", "reply_to_queue": "X", "correlation_text": "c", "properties": {"n": 1}}
        batch = {"messages": [message]}
        call("resolve", "X")
        call("publish", topic="x", retain=True, body=batch)
        call("publishRaw", topic="x", body="a")
        call("subscribe", topic="x", timeout="1h")
        for end in "commitUnit", "backoutUnit":
            unit = call("beginUnit", timeout="1h")["id"]
            call("put", "X", unit=unit, body=batch)
            call("extendUnit", unit)
            call(end, unit)
        hold = call("get", "X", hold="1h")["hold"]
        call("extendHold", hold)
        call("releaseHold", hold)
        for lease in call("openExclusive", "X", timeout="1h")["lease"], call("createDynamic", "MODEL", timeout="1h")["lease"]:
            call("extendLease", lease)
            call("releaseLease", lease)
        for xid in "1.01.", "1.02.", "1.03.":
            call("xaStart", xid, timeout="1h")
            call("put", "X", xid=xid, body=batch)
            call("xaEnd", xid)
            call("xaPrepare", xid)
        call("xaCommit", "1.01.")
        call("xaRollback", "1.02.")
        letter = {**message, "dead_letter": {"reason": 2053, "queue": "X", "qmgr": ""}}
        self.message_id = call("put", "DEAD", body={"messages": [letter]})["message_ids"][0]

    def read_everything(self) -> None:
        # A connection with a handle lasts, and an idle one may be gone by the time that it is asked for.
        connection = next(c["id"] for c in call("listConnections")["connections"] if c["user"] == "admin" and c["handles"])
        for method, path, operation in checked.operations():
            name = operation["operationId"]
            if method != "get" or name in NOT_SWEPT:
                continue
            values = dict(zip(("object_type", "profile", "entity_type", "entity"), RECORD), type="blockuser", cluster=self.cluster)
            values.update(member=os.environ["OTHER_MEMBER"], id=connection if "/connections/" in path else self.message_id)
            unnamed = "SHARED" if "/definitions/" in path else "X"
            with self.subTest(name):
                call(name, *(values.get(part, unnamed) for part in re.findall(r"{(\w+)}", path)), **OPTIONS.get(name, {}))

    def operate(self) -> None:
        other = os.environ["OTHER_MEMBER"]
        call("xaDecide", "1.03.", outcome="commit")
        call("xaForget", "1.03.")
        call("splitMQSC", body="DISPLAY QMGR\nPING QMGR")
        call("runMQSC", body="DISPLAY QLOCAL(X) ALL")
        call("runDeadLetterRules", once=True, body="ACTION(IGNORE)")
        call("retryDeadLetters", all_=True)
        call("forwardDeadLetters", all_=True, to="X")
        call("discardDeadLetters", all_=True)
        call("plan")
        call("load", "DEAD", body=call("save", "X"))
        call("move", "DEAD", to="X")
        call("watch", topic="x")
        call("deleteRetained", topic="x")
        for name in "pingQMgr", "refreshSecurity", "refreshProxies", "reload", "backup":
            call(name)
        for name in "stopChannel", "startChannel", "resetChannel", "clearQueue":
            call(name, "X")
        for name in "suspendMember", "resumeMember", "startDrain":
            call(name, self.cluster, other)

    def delete(self) -> None:
        call("deleteSharedQueue", self.cluster, "SHARED")
        call("deleteSharedTopic", self.cluster, "SHARED")
        call("deleteChannelAuthRecord", "X", "blockuser")
        call("deleteAuthorityRecord", *RECORD)
        for _, delete, _ in reversed(OBJECTS):
            call(delete, "X")
