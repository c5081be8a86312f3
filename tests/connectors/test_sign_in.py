"""People signing in to a real OAuth server from Slack, and runs using their accounts."""

import pytest
from mcp.client.oauth import issuer_hash
from mcp.shared.auth import OAuthClientInformationFull
from sqlalchemy import select

from cordbot.agent.tools.mcp_servers.accounts import REDIRECT_URI
from cordbot.agent.tools.mcp_servers.toolbox import check
from cordbot.agent.tools.tool import Output, Tool
from cordbot.sandbox.script import call, spawn, wait_for
from cordbot.settings import ServerConfig, SettingsError
from cordbot.store.tables import metadata
from cordbot.tree import accounts
from cordbot.tree.accounts import AccountNeeded
from cordbot.tree.model import ApiRequest, Limits, Person, Place, Run
from tests.connectors.oauth_server import serving_issues
from tests.outside.conftest import puppet as puppet
from tests.outside.conftest import report
from tests.protocol.conftest import team as team
from tests.protocol.team import REQUESTER
from tests.slack.conftest import office as office
from tests.slack.conftest import slack as slack
from tests.slack.test_http_api import program as program
from tests.slack.test_triggers import turn_on

MINE = call("issues__mine")


@pytest.fixture
async def issues():
    async with serving_issues() as issues:
        yield issues


def configure(office, issues, sign_in):
    server = {"url": issues.url, "sign_in": sign_in, "read_only": ["mine"], "approvers": [office.legal.id]}
    office.config = {"mcp": {"issues": server}, "defaults": {"tools": ["issues"]}}
    office.settings["CORD_TOKEN_KEY"] = "k" * 32


async def invited(office, user, ask):
    """Returns the new private message that has the link to sign in with."""
    before = {each.ts for each in office.private(user)}
    await ask
    return await office.until(
        lambda: [m for m in office.private(user) if m.ts not in before and "Paste address" in m.buttons],
        first=True,
        hurry=0.1,
    )


def link_in(invitation):
    return invitation.blocks[1]["elements"][0]["url"]


async def paste(office, user, invitation, address):
    """Returns why the form was refused, if it was."""
    sent = await office.fill(
        user, invitation, "Paste address", {"The address that issues sent you to": address}
    )
    if "in a DM" in office.slack.modal(user).plain:  # The server was slower than Slack's three seconds allow.
        await office.until(lambda: not office.bot.background_tasks, hurry=0.01)
    await office.slack.close_modal(user)
    return " ".join(sent.errors.values())


async def connect(office, issues, user, ask=None):
    invitation = await invited(office, user, ask or office.slack.command(user, office.eng, "connect issues"))
    assert not await paste(office, user, invitation, await issues.browse(link_in(invitation), user.name))


def results(office):
    return [each.text for request in office.model.requests for each in request.tool_results]


async def test_an_address_works_once_for_its_own_person_and_no_token_is_stored_in_the_clear(office, issues):
    configure(office, issues, "personal")
    me, other, slack = office.requester, office.sre, office.slack
    await office.open({})
    mine = await invited(office, me, slack.command(me, office.eng, "connect Issues"))
    theirs = await invited(office, other, slack.command(other, office.eng, "connect issues"))
    address = await issues.browse(link_in(mine), "requester")
    assert "somebody else's" in await paste(office, other, theirs, address)
    assert "Copy all of it" in await paste(office, me, mine, "http://localhost/")
    await office.close()
    await office.open()
    assert not await paste(office, me, mine, f" {address} ")
    assert "used already" in await paste(office, me, mine, address)

    issues.access.clear()  # The access token has expired, so it must be refreshed.
    await office.final(await office.run(MINE, goal="List my issues", channel=slack.dm(me)), hurry=0.1)
    assert results(office)[-1].startswith("The issues of requester, by [token].")
    assert "Search first." in str(office.model.requests[-1].body["tools"])
    stored = str(
        await office.database.read(lambda c: [c.execute(select(t)).all() for t in metadata.sorted_tables])
    )
    code = address.partition("code=")[2].partition("&")[0]
    assert len(issues.issued) == 4 and not any(secret in stored for secret in (code, *issues.issued))

    await office.final(
        await office.run(goal="List their issues", channel=slack.dm(other), by=other), hurry=0.1
    )
    assert [name for name in office.model.requests[-1].tools if "issues" in name] == ["issues__connect"]

    await slack.command(me, office.eng, "connect")
    await slack.click(me, await office.told(me, "* is connected", hurry=0.1), "Disconnect")
    await office.told(me, "given up its access to issues.", hurry=0.1)
    assert not issues.refresh


async def test_in_a_channel_only_its_holder_lets_a_run_use_an_account_and_writes_still_need_approval(
    office, issues
):
    configure(office, issues, "personal")
    me, slack = office.requester, office.slack
    await office.open({})
    await connect(office, issues, me)
    issues.seen.clear()
    children = {"One": [MINE], "Two": [MINE, call("issues__file", title="Fix it")]}
    card = await office.run(spawn("One"), spawn("Two"), wait_for(), then=children)
    asked = await office.reply(card, "use your issues account", "Allow for this run", hurry=0.1)
    await slack.click(office.admin, asked, "Allow for this run")
    await office.told(office.admin, "Only they can answer", hurry=0.1)
    assert issues.seen == []
    await slack.click(me, asked, "Allow for this run")
    approval = await office.reply(card, "issues__file", "Approve", hurry=0.1)
    assert issues.filed == []
    await slack.click(office.legal, approval, "Approve")
    await office.final(card, hurry=0.1)
    assert issues.filed == [("requester", "Fix it")]
    assert sum("use your issues account" in each.text for each in office.replies(card)) == 1

    issues.seen.clear()
    card = await office.run(MINE, goal="List my issues")
    await slack.click(me, await office.reply(card, button="Go on without it", hurry=0.1), "Go on without it")
    await office.final(card, hurry=0.1)
    assert "go on without issues" in results(office)[-1] and issues.seen == []


async def test_a_triggers_run_asks_first_and_so_does_a_programs_even_in_a_dm(office, issues, program):
    configure(office, issues, "personal")
    me, slack, pager = office.requester, office.slack, office.slack.add_user("pager", bot=True)
    await office.open({"Look": [MINE]})
    await connect(office, issues, me)
    await turn_on(office, "when @pager posts here: Look")
    await program.sign_in(channel=slack.dm(me))
    issues.seen.clear()
    await program.start(goal="Look", channel=slack.dm(me).id)
    card = await office.until(
        lambda: [m for m in slack.messages(slack.dm(me)) if "Look" in m.plain], True, 0.1
    )
    roots = card, await slack.alert(pager, office.eng, "Down")
    asked = [await office.reply(each, "use your issues account", hurry=0.1) for each in roots]
    assert issues.seen == []
    for root, question in zip(roots, asked, strict=True):
        await slack.click(me, question, "Allow for this run")
        await office.final(root, hurry=0.1)
        assert results(office)[-1].startswith("The issues of requester")


async def test_runs_wait_for_an_admin_to_connect_a_shared_account_and_again_once_it_is_revoked(
    office, issues
):
    configure(office, issues, "shared")
    me, admin, slack = office.requester, office.admin, office.slack
    own_app = {"client_id": "ours", "client_secret": "made-up-secret"}
    office.config["mcp"]["issues"] |= own_app | {"issuer": issues.base}
    issues.clients["ours"] = OAuthClientInformationFull(
        **own_app,
        redirect_uris=[REDIRECT_URI.format(issuer_hash=issuer_hash(issues.base))],
        token_endpoint_auth_method="client_secret_post",
    )
    card = await office.run(
        lambda asked: call("issues__connect") if "issues__connect" in asked.tools else "Done."
    )
    asked = await office.reply(card, "once an admin connects it", "Connect", hurry=0.1)
    await slack.click(me, asked, "Connect")
    await office.told(me, "only an admin can connect", hurry=0.1)
    await slack.command(me, office.eng, "disconnect issues")
    await office.until(lambda: sum("only an admin" in m.plain for m in office.private(me)) == 2, hurry=0.1)
    await connect(office, issues, admin, slack.click(admin, asked, "Connect"))
    await office.final(card, hurry=0.1)
    assert "issues__mine" in office.model.requests[-1].tools

    issues.revoke("admin")
    card = await office.run(MINE, goal="List my issues")
    await office.reply(card, "once an admin connects it", hurry=0.1)
    await office.close()
    await office.open()
    await connect(office, issues, admin)
    await office.final(card, hurry=0.1)
    assert results(office)[-1].startswith("The issues of admin") and [*issues.clients] == ["ours"]


async def test_cord_will_not_start_without_a_key_and_doctor_says_how_each_server_signs_in(office, issues):
    configure(office, issues, "shared")
    office.settings["CORD_TOKEN_KEY"] = "short"
    with pytest.raises(SettingsError, match="CORD_TOKEN_KEY"):
        await office.open()
    async with serving_issues(registers=False) as strict:
        own_app = {"issuer": strict.base, "client_id": "ours", "sign_in": "personal"}
        servers = {
            "open": {"url": issues.url, "sign_in": "shared"},
            "unregistered": {"url": strict.url, "sign_in": "personal"},
            "registered": {"url": strict.url, **own_app},
            "unset": {"url": issues.url},
        }
        found = await check(
            {name: ServerConfig(read_only=["mine"], **each) for name, each in servers.items()}
        )
    assert [each.ok for each in found] == [True, False, True, False]
    assert "OAuth app of your own" in found[1].text and "set sign_in" in found[3].text


def test_only_a_run_that_its_requester_began_in_their_dm_uses_their_account_unasked():
    def may_use(channel="D1", **how):
        run = Run("run", "slack", Person("U1", "a"), 1, 0, Limits(), channel and Place(channel), **how)
        return accounts.may_use(run, "issues", lambda each: each.startswith("D"))

    assert may_use() and may_use("C1", triggered=True, accounts_allowed=("issues",))
    assert not (may_use("C1") or may_use(None) or may_use(moved_from=(Place("C1"),)))
    assert not (may_use(triggered=True) or may_use(api=ApiRequest("id", "name")))
    assert not may_use("C1", accounts_allowed=("another",))


async def test_an_outside_agent_ends_its_turn_to_wait_for_an_account(puppet):
    async def mine(run, _):
        return (
            Output("Yours.") if run.accounts_allowed else Output("", needs=AccountNeeded("consent", "issues"))
        )

    tool = Tool("mine", "Lists issues.", {"type": "object"}, mine)
    run = await puppet.run({"Root": [[call("mine"), report()], [report("Done.")]]}, tools=[tool])
    await run.answer("use your issues account", "Allow for this run", by=REQUESTER)
    assert (await run.finished()).root.result == "Done."
    assert "Yours." in puppet.starts()[1]["prompt"]
