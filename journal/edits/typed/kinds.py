"""The 21 kinds of edit. Descriptions, schemas and rules all come from this table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ...model import DECLARABLE

PREFIX = "edit_"

Verdict = Literal["ok", "warn", "reject"]
Verdicts = tuple[Verdict, Verdict, Verdict, Verdict, Verdict]
"""The verdict on each provenance, in the order of `DECLARABLE`."""
ANY: Verdicts = ("ok", "ok", "ok", "ok", "ok")
KNOWN: Verdicts = ("ok", "ok", "ok", "reject", "reject")
OF_A_TEST: Verdicts = ("ok", "ok", "warn", "reject", "reject")


@dataclass(frozen=True)
class Kind:
    name: str
    use: str
    instead: str
    """Says when this kind is the wrong one, and which is right."""
    ask: str
    """Completes "Stop and ask if ..."."""
    tests: tuple[str, ...] = ()
    """What its tests must show. A change to production code of a kind that has any must name test files."""
    high_impact: bool = False
    workflow: bool = False
    """Whether the kind is for prose, and so has no `target`."""
    provenance: Verdicts = ANY
    one_file: bool = True

    @property
    def tool(self) -> str:
        return PREFIX + self.name

    def row(self, target: str | None) -> Verdicts:
        return OF_A_TEST if self.tests and target == "test" else self.provenance

    @property
    def description(self) -> str:
        parts = [self.use, self.instead]
        if self.tests:
            parts.append(f"Tests must show: {'; '.join(self.tests)}.")
            parts.append("Take expected values from a spec or the user, never from what the code does today.")
        verdicts = list(zip(DECLARABLE["provenance"], self.provenance, strict=True))
        if refused := [name for name, verdict in verdicts if verdict == "reject"]:
            parts.append(f"Refused on {' or '.join(refused)}.")
        return " ".join([*["HIGH IMPACT."] * self.high_impact, *parts, f"Stop and ask {self.ask}."])


_ALL = (
    Kind(
        "cosmetic",
        "Change how code looks and nothing else: white space, formatter output, a comment that keeps its meaning. "
        "The syntax tree must stay the same, and this is checked. No tests are owed.",
        "For a comment or docstring that says something new, use edit_explanation.",
        "if it is a rename, an extraction or the removal of dead code: no kind covers those",
        provenance=KNOWN,
    ),
    Kind(
        "boundary_condition",
        "Move or mend a limit: < against <=, a range's end, a size, a count, an off-by-one.",
        "If the limit decides access, use edit_permission_logic; if it is a number of attempts or a timeout, "
        "edit_retry_timeout.",
        "if it is unclear whether the limit itself is included",
        ("the result just below each limit", "exactly on it", "just above it"),
    ),
    Kind(
        "boolean_condition",
        "Change when something happens: and, or, not, a guard, an early return.",
        "For a numeric limit use edit_boundary_condition. Conditions on access belong to edit_permission_logic, "
        "and on trying again to edit_retry_timeout.",
        "if you cannot name an input on which the old and new code differ",
        ("each condition changing the outcome by itself", "an input on which old and new differ"),
    ),
    Kind(
        "state_transition",
        "Add, remove or redirect a state, an edge between states, or what triggers an edge.",
        "If only a guard changes and the edges stay, use edit_boolean_condition; for a race, edit_concurrency.",
        "if you cannot list the legal edges",
        ("each changed edge being taken", "a forbidden edge being refused, with nothing changed"),
    ),
    Kind(
        "db_schema",
        "Change a database's shape: tables, columns, types, indexes, constraints.",
        "If existing rows are rewritten too, use edit_data_migration.",
        "if any data could be dropped",
        ("the change applying to the old schema", "existing rows surviving", "the way back working"),
        high_impact=True,
    ),
    Kind(
        "data_migration",
        "Rewrite stored data: a backfill, a repair, a conversion. This wins when the schema changes with it.",
        "For a change of shape that touches no rows, use edit_db_schema.",
        "if it cannot be reversed",
        ("a second run changing nothing", "a rerun finishing after a failure halfway", "null and extreme rows"),
        high_impact=True,
    ),
    Kind(
        "api_contract",
        "Change what callers rely on: endpoints, fields, status codes, exported names and signatures.",
        "For how data is encoded or stored, use edit_serialization; for who may call, edit_permission_logic.",
        "if an existing caller would break",
        ("old callers still working", "a missing field and an unknown one", "each status that can be returned"),
        high_impact=True,
    ),
    Kind(
        "serialization",
        "Change how data becomes bytes or text and back: parsers, encoders, file and message formats.",
        "For the fields of a public interface use edit_api_contract; to rewrite stored data, edit_data_migration.",
        "if data written earlier would become unreadable",
        ("a round trip losing nothing", "data in the old format still being read", "malformed input being refused"),
    ),
    Kind(
        "error_handling",
        "Change what happens on failure: what is caught, raised, reported or fallen back on.",
        "For trying again use edit_retry_timeout. If the failure decides whether a mail, charge or message goes out, "
        "use edit_external_side_effect.",
        "if an error would be swallowed",
        ("an injected failure reaching the caller or the log", "the state being sound afterwards"),
    ),
    Kind(
        "retry_timeout",
        "Change attempts, backoff, timeouts or idempotency. This wins over the boundary and boolean kinds.",
        "For a failure that is not tried again, use edit_error_handling.",
        "if the action is not safe to repeat",
        ("giving up when attempts run out", "success on a later attempt", "no effect happening twice"),
        high_impact=True,
    ),
    Kind(
        "concurrency",
        "Change what may run at once: locks, isolation levels, threads, async tasks, their ordering.",
        "For waiting and trying again use edit_retry_timeout; for stale reads, edit_cache_invalidation.",
        "if you cannot reproduce the race",
        ("the race happening without the change, by a forced interleaving", "the same test passing with it"),
        high_impact=True,
    ),
    Kind(
        "external_side_effect",
        "Change what leaves the system, or when: mail, queues, webhooks, billing. This wins over error handling.",
        "For how often a delivery is tried, use edit_retry_timeout.",
        "if a test or a run would reach a real system",
        ("it firing exactly once on success", "never on failure", "all against mocks"),
        high_impact=True,
    ),
    Kind(
        "cache_invalidation",
        "Change a cache's keys, its lifetimes, or what clears it.",
        "For two writers racing use edit_concurrency; for how entries are encoded, edit_serialization.",
        "if nobody has said how stale a value may be",
        ("a fresh value after each trigger", "just before and after expiry", "the same results with the cache off"),
        high_impact=True,
    ),
    Kind(
        "permission_logic",
        "Change who may do what: roles, owners, tenants, tokens. This wins over the boundary and boolean kinds.",
        "For rules that bind agents or CI rather than the product's users, use edit_policy_change.",
        "if you cannot list who is allowed and who is denied",
        ("every row of the allow table", "every row of the deny table", "a denial having no effect"),
        high_impact=True,
    ),
    Kind(
        "dependency_config",
        "Change packages, their versions, or runtime settings and their defaults.",
        "For CI, lint rules and agents' instructions, use edit_policy_change.",
        "before adding or upgrading a package",
        ("a clean install working", "behaviour under the old default and the new"),
        high_impact=True,
    ),
    Kind(
        "policy_change",
        "Change the rules that work is held to: agents' instructions, CI, lint and review settings. No tests are owed.",
        "For the product's own settings use edit_dependency_config; for its users' rights, edit_permission_logic.",
        "first, always: these are the checks on your own work",
        high_impact=True,
        provenance=KNOWN,
    ),
    Kind(
        "progress",
        "Log what was done and tried, in one file of prose. It may not change code.",
        "For something learnt use edit_observation; for what should happen next, edit_proposal.",
        "if it really settles a question: that is edit_decision, and needs confirming",
        workflow=True,
    ),
    Kind(
        "observation",
        "Write down a finding or a trap, with its evidence, in prose or comments. It may not change code. After two "
        "failed fixes of one failure, this is the way out: record what you saw and what it rules out, then go on.",
        "For a guess use edit_proposal; for a log of work, edit_progress.",
        "if you have no evidence for it",
        workflow=True,
        provenance=("ok", "ok", "ok", "warn", "ok"),
        one_file=False,
    ),
    Kind(
        "proposal",
        "Write an open question, a draft or a TODO, in prose or comments. It may not change code. "
        "Word it as undecided.",
        "Once someone has confirmed it, use edit_decision.",
        "if the wording would imply approval that nobody gave",
        workflow=True,
        one_file=False,
    ),
    Kind(
        "decision",
        "Record a confirmed direction, such as a design choice or release notes, in prose or comments. It may not "
        "change code.",
        "For anything still open use edit_proposal; for how shipped code behaves, edit_explanation.",
        "if nobody has confirmed it",
        workflow=True,
        provenance=KNOWN,
        one_file=False,
    ),
    Kind(
        "explanation",
        "Describe behaviour that has shipped, in docs, comments or docstrings. It may not change code.",
        "For behaviour that is only planned use edit_proposal; for rewrapping or a typo in a comment, edit_cosmetic.",
        "if the behaviour is a guess",
        workflow=True,
        provenance=("ok", "ok", "ok", "warn", "reject"),
        one_file=False,
    ),
)
KINDS = {kind.name: kind for kind in _ALL}
BY_TOOL = {kind.tool: kind for kind in _ALL}
