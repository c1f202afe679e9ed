"""Where a model is asked, and with which key."""

import ipaddress
from typing import NamedTuple
from urllib.parse import urlsplit

from culprit_mcp.checks.prompt.options import LOCAL, Endpoint
from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.options import flag
from culprit_mcp.other_tools import culprit_ai, env_file
from culprit_mcp.workspace.workspace import Workspace
from shadow.errors import UserError
from shadow.known_secrets import known


class Access(NamedTuple):
    """What an SDK needs to reach an endpoint."""

    sdk: str
    address: str | None
    key: str


def access_to(endpoint: Endpoint, workspace: Workspace, plan: SearchPlan) -> Access:
    address = endpoint.address or workspace.environment.get(f"{endpoint.sdk.upper()}_BASE_URL")
    if address and urlsplit(address).scheme not in ("http", "https"):
        raise UserError(f"{flag(endpoint.option)} {address!r} is no URL; write it like http://localhost:11434/v1.")
    if key := _key(endpoint, workspace, plan):
        return Access(endpoint.sdk, address, key)
    if endpoint.provider == LOCAL or is_local(address):
        return Access(endpoint.sdk, address, "local")  # The SDKs want one all the same.
    remedy = f"export it or put it in {env_file.FILE_NAME}, or give {flag(endpoint.option)} for a local server"
    raise UserError(f"{endpoint.key_variable} is not set; {remedy}.")


def is_local(url: str | None) -> bool:
    host = urlsplit(url or "").hostname
    if not host:
        return False
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return "." not in host or host.endswith((".local", ".localhost", ".internal"))


def _key(endpoint: Endpoint, workspace: Workspace, plan: SearchPlan) -> str | None:
    is_culprit_ais = plan.request.conventions == culprit_ai.CONVENTIONS
    if is_culprit_ais and (key := culprit_ai.key_for(workspace.root, endpoint.provider, endpoint.address)):
        known().learn_variables({"API_KEY": key})
        return key
    variable = endpoint.key_variable
    if not variable:
        return None
    if key := workspace.environment.get(variable):
        return key
    return env_file.variables(workspace.root).get(variable) if variable in plan.keys_in_env_file else None
