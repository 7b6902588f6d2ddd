"""A stand-in that has learned: it prefers the recorded answer, infers the rest, and withholds what is left."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from proofkit._evidence.events import Json
from proofkit._standins.entry import HarEntry
from proofkit._standins.learning import values
from proofkit._standins.learning.history import Happening
from proofkit._standins.learning.inference import Inference
from proofkit._standins.learning.layout import Address, Question, Resource, Sample, split
from proofkit._standins.learning.model import learn
from proofkit._standins.learning.replies import InferredReply
from proofkit._standins.lookup import Lookup, Withheld, from_one_host, whole
from proofkit._standins.matching import Asked


class Learned:
    def __init__(self, recordings: Sequence[HarEntry]) -> None:
        self._model = learn(recordings)
        self._layout = self._model.history.layout
        self._inference = Inference(self._model)
        self._lookup = Lookup(recordings)
        self._events = {event.sample.entry: event for event in self._model.history.happenings}
        self._writes = [event for event in self._events.values() if event.changes]
        self._stage: dict[HarEntry, int] = {}  # how many of those writes came before each recording
        stage = 0
        for each in recordings:
            self._stage[each] = stage
            stage += each in self._events and self._events[each].changes
        self._reached: int | None = 0  # how many of them the app has repeated; None once it has written anything else
        self._written: set[Resource] = set()
        self._served: Counter[HarEntry] = Counter()
        self._examples = cache(self._distinct_examples)

    def answer(self, asked: Asked) -> HarEntry | InferredReply:
        question = Question(asked)
        address = self._layout.address(question)
        if recording := self._as_recorded(question, address):
            return recording
        if not address or all(event.effect == "other" for event in self._model.recordings.get(address.operation, ())):
            return self._replay(asked)
        examples = from_one_host(self._examples(address.operation), asked)
        if refusal := self._lookup.missing_credentials(examples, asked):
            raise refusal
        made = self._inference.answer(question, address)
        if asked.writes and made.status < 300:
            self._reached = None
            self._written.add(address.resource)
        return made

    def lose_track(self, write: Asked) -> None:
        """The real service may have acted on this write, so what it may have changed is no longer known."""
        self._lookup.lose_track(write)
        self._doubt(write)
        self._reached = None

    def objects(self, path: str) -> list[dict[str, Json]] | None:
        """None if there is no collection at the path."""
        segments, _ = split(path)
        if not (resource := self._layout.resources.get(self._layout.pattern(segments))):
            return None
        self._inference.require_no_doubt(resource, segments)
        state = self._inference.state
        rows = state.lists[segments].items()
        return [_known(self._model.shown(state, resource, (*segments, key), row)) for key, row in rows]

    def collections(self) -> list[str]:
        return list(map(str, self._layout.resources.values()))

    def _as_recorded(self, question: Question, address: Address | None) -> HarEntry | None:
        """While the app has written just what the recording did, the service is in a state that was recorded."""
        if self._reached is None or (question.asked.writes and not address):
            return None
        try:
            answers = [each for each in self._lookup.answers(question.asked) if self._stage[each] == self._reached]
            self._lookup.require_unchanged(question.asked)
        except Withheld:
            return None
        if address and question.asked.writes:
            if self._inference.possible_keys.repeated(question, address):
                return None
            repeated = self._model.history.repeat_mark(address.resource, question) in self._inference.created
            answers = [each for each in answers if self._is_repeat(each) == repeated]
        if not answers:
            return None
        recording = whole(answers[min(self._served[answers[0]], len(answers) - 1)])
        self._served[answers[0]] += 1
        if (event := self._events.get(recording)) and event.changes:
            self._follow(question, event)
        return recording

    def _is_repeat(self, recording: HarEntry) -> bool:
        return recording in self._events and self._events[recording].effect == "repeat"

    def _follow(self, question: Question, event: Happening) -> None:
        self._reached = self._stage[event.sample.entry] + 1
        self._written.add(event.address.resource)
        self._inference.state.replay(event)
        if event.new:
            self._inference.note(question, event.address, event.item, event.new.row)
        elif event.effect == "other":
            self._doubt(question.asked)

    def _replay(self, asked: Asked) -> HarEntry:
        """What no collection explains is replayed, unless its answer may rest on what has been written."""
        answers = self._lookup.answers(asked)
        about = set(self._layout.about(asked))
        if self._written_since(answers) & about if asked.writes else self._may_have_changed(answers, about):
            raise Withheld("state-differs", "it was recorded after other writes than the app's, which may bear on it")
        recording = self._lookup.answer(asked)
        if asked.writes and recording.status < 400 and about:
            self.lose_track(asked)
        return recording

    def _written_since(self, answers: Sequence[HarEntry]) -> set[Resource]:
        """The collections that may now differ from what they were when the first of these was recorded."""
        if self._reached == self._stage[answers[0]]:
            return set()
        return self._written | {event.address.resource for event in self._writes[: self._stage[answers[0]]]}

    def _may_have_changed(self, answers: Sequence[HarEntry], about: set[Resource]) -> bool:
        first, last = self._stage[answers[0]], self._stage[answers[-1]]
        if any(each.body != answers[0].body for each in answers):
            return first != last or bool(self._written_since(answers))
        harmless = {event.address.resource for event in self._writes[first:last]}
        suspects = self._written_since(answers) - harmless
        return bool(suspects if _has_figures(answers[0]) else suspects & about)

    def _doubt(self, write: Asked) -> None:
        state, address = self._inference.state, self._layout.address(Question(write))
        why = f"{write}, which the HAR does not explain, may have changed it"
        if address and address.operation in self._model.history.renaming:  # the object may now be anywhere
            state.doubts |= dict.fromkeys(self._layout.resources.values(), why)
        elif address and not address.action and (address.key is not None) != (write.route[0] == "POST"):
            for item in (
                address.item,
                *(each for _, each in state.dependants(address.item) if write.route[0] == "DELETE"),
            ):
                state.doubt(item, why)
        else:
            state.doubts |= dict.fromkeys(self._layout.about(write) or self._layout.resources.values(), why)

    def _distinct_examples(self, operation: str) -> list[HarEntry]:
        """One recording for each host and each set of credentials that the service took."""
        entries = (event.sample.entry for event in self._model.recordings[operation])
        return list({(each.host, each.asked.credentials): each for each in entries if each.status != 403}.values())


def _has_figures(recording: HarEntry) -> bool:
    """A balance, a count or a list may change with any write. A page, a version or a setting does not."""
    answer = Sample(recording.asked, recording).answer
    return any(
        type(value) in (int, float, list) or values.kind(value) == "digits" for _, value in values.places(answer)
    )


def _known(value: dict[str, Json]) -> dict[str, Json]:
    known = {name: each for name, each in value.items() if each is not values.UNKNOWN}
    return {name: _known(each) if isinstance(each, dict) else each for name, each in known.items()}
