"""A person using buttons, menus and forms."""

from collections.abc import Mapping
from typing import Any

from . import input_values
from .content import Control, Json
from .errors import Invalid, NotPossible
from .methods.views import push_modal, redraw
from .model import Ack, Message, User, View
from .shapes import channel_label, message_json, present, view_json
from .talking import Talking

# How long `click` and `pick` take to find a control in App Home. Only `use` can make a double click.
READING_SECONDS = 1.5


class Clicking(Talking):
    async def click(
        self, user: User, on: Message | View, label: str, *, nth: int = 0, value: str | None = None
    ) -> Ack:
        """Press the `nth` button with this label. `value` forges its value; a confirmation is accepted."""
        buttons = [c for c in on.controls if c.type == "button" and c.label == label]
        self._read(on)
        return await self.use(user, on, _choose(buttons, nth, f"button {label!r}", on), value)

    async def pick(
        self, user: User, on: Message | View, choice: Any, *, menu: str | None = None, nth: int = 0
    ) -> Ack:
        """Choose a person, a channel or an option's label, or a list of them. `menu` is a placeholder."""
        first = choice[0] if isinstance(choice, list) else choice

        def offers(control: Control) -> bool:
            if isinstance(first, str):
                return control.type.endswith(("select", "overflow")) and first in control.options
            kinds = (
                ("users_select",) if isinstance(first, User) else ("channels_select", "conversations_select")
            )
            return control.type.endswith(kinds)

        menus = [control for control in on.controls if offers(control) and menu in (None, control.label)]
        self._read(on)
        return await self.use(user, on, _choose(menus, nth, f"menu that offers {choice!r}", on), choice)

    async def tick(self, user: User, on: Message | View, label: str, *, nth: int = 0) -> Ack:
        """Toggle a checkbox or choose a radio button."""
        boxes = [c for c in on.controls if c.type in ("checkboxes", "radio_buttons") and label in c.options]
        control = _choose(boxes, nth, f"checkbox or radio button {label!r}", on)
        if control.type == "radio_buttons":
            return await self.use(user, on, control, label)
        ticked = {option["value"] for option in input_values.current(on, user, control)}
        labels = [name for name, o in control.options.items() if (o["value"] in ticked) != (name == label)]
        return await self.use(user, on, control, labels)

    async def use(
        self, user: User, on: Message | View, control: Control, given: Any = None, *, at: float | None = None
    ) -> Ack:
        """Operate one of `on.controls`. An input sends nothing unless it has `dispatch_action`.

        `at` is when that was done, if Slack delivers it late.
        """
        self._require_access(user, on)
        block_id, action_id = control.key
        action: Json = {"type": control.type, "block_id": block_id, "action_id": action_id}
        if control.type == "button":
            action |= {
                key: control.element[key] for key in ("text", "value", "style") if key in control.element
            }
            action |= {} if given is None else {"value": given}
        else:
            action[input_values.value_field(control)] = self._enter(user, on, control, given)
        if control.is_input and not control.block.get("dispatch_action"):
            return Ack()
        payload = self.interaction("block_actions", user) | self._origin(user, on)
        action["action_ts"] = self.new_ts() if at is None else f"{at:.6f}"
        return await self.delivery.send("interactive", payload | {"actions": [action]})

    async def submit(
        self,
        user: User,
        values: Mapping[str, Any] | None = None,
        *,
        view: View | None = None,
        private_metadata: str | None = None,
    ) -> Ack:
        """Fill in the open modal, by input label, and send it. `private_metadata` forges that field."""
        # An app may open the modal just after its ack.
        form = view or await self.until(lambda: self.modal(user), self.settings.trigger_lifetime)
        self._require_access(user, form)
        if "submit" not in form.definition:
            raise NotPossible(f"The modal {form.title!r} has no submit button")
        inputs = [control for control in form.controls if control.is_input]
        for label, given in (values or {}).items():
            control = _choose([c for c in inputs if c.label == label], 0, f"input {label!r}", form)
            self._enter(user, form, control, given)
        for control in inputs:
            input_values.check(control, input_values.current(form, user, control))
        shape = view_json(self, form, input_values.state(form, user))
        shape |= {} if private_metadata is None else {"private_metadata": private_metadata}
        payload = self.interaction("view_submission", user) | {"view": shape, "response_urls": []}
        ack = await self.delivery.send("interactive", payload)
        if ack.ok:
            with self._judging(ack):
                self._obey(user, form, ack)
        return ack

    async def close_modal(self, user: User) -> Ack:
        if not (view := self.modal(user)):
            raise NotPossible(f"{user.name} has no modal open")
        cleared = view.definition.get("clear_on_close", False)
        payload = self.interaction("view_closed", user) | {"is_cleared": cleared}
        payload["view"] = view_json(self, view, input_values.state(view, user))
        del payload["trigger_id"]
        self.modals[user.id] = [] if cleared else self.modals[user.id][:-1]
        self.touch()
        if not view.definition.get("notify_on_close"):
            return Ack()
        return await self.delivery.send("interactive", payload)

    def _read(self, on: Message | View) -> None:
        if isinstance(on, View) and on.definition["type"] == "home":
            self.clock.advance(READING_SECONDS)

    def _obey(self, user: User, form: View, ack: Ack) -> None:
        match ack.payload.get("response_action"):
            case "errors":
                labels = {control.key[0]: control.label for control in form.controls if control.is_input}
                if not ack.errors or ack.errors.keys() - labels.keys():
                    raise Invalid("invalid_arguments", "errors must name input blocks")
                form.errors = {labels[block_id]: text for block_id, text in ack.errors.items()}
            case "update":
                redraw(form, ack.payload.get("view"), "modal")
            case "push":
                push_modal(self, user, ack.payload.get("view"))
            case "clear":
                self.modals[user.id] = []
            case None if not ack.payload:
                self.modals[user.id] = [view for view in self.modals[user.id] if view.id != form.id]
            case _:
                raise Invalid("invalid_arguments", "a form's ack must be empty or have a response_action")

    def _enter(self, user: User, on: Message | View, control: Control, given: Any) -> Any:
        value = input_values.encode(self, user, control, given)
        on.entered.setdefault(user.id, {})[control.key] = value
        self.touch()
        return value

    def _require_access(self, user: User, on: Message | View) -> None:
        if isinstance(on, Message):
            self._require_sight(user, on)
        elif on.user != user.id or user.deleted:
            raise NotPossible(f"{user.name} cannot see that view")

    def _origin(self, user: User, on: Message | View) -> Json:
        values = input_values.state(on, user)
        if isinstance(on, View):
            return {"container": {"type": "view", "view_id": on.id}, "view": view_json(self, on, values)}
        channel, ephemeral = self.channels[on.channel], bool(on.only_for)
        container = {
            "type": "message",
            "message_ts": on.ts,
            "channel_id": channel.id,
            "is_ephemeral": ephemeral,
        }
        return {
            "container": container | present(thread_ts=on.thread_ts),
            "channel": {"id": channel.id, "name": channel_label(channel)},
            "state": {"values": values},
            "response_url": self.new_response_url(user, channel, channel.history.get(on.ts, on)),
            # Slack keeps no copy of an ephemeral message to send back.
            **present(message=not ephemeral and message_json(self, on)),
        }


def _choose(found: list[Control], nth: int, wanted: str, on: Message | View) -> Control:
    try:
        return found[nth]
    except IndexError:
        raise NotPossible(f"No {wanted} in:\n{on.plain}") from None
