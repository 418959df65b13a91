"""How disputes were settled. A change of mind is a further row, and the latest counts, until
somebody gives another answer."""

from ecbm_core.records.questions import ANYTHING, Question
from ecbm_core.records.reviews import WHOLE_CASE, Adjudication
from ecbm_core.store.database import Rows, to_json

KEPT, CHANGED = "keep_label", "change_label"  # in the log: verdicts on likely errors
# Of a row of adjudications: somebody has since given another value, so it settles nothing now.
HAS_LAPSED = f"""EXISTS (
    SELECT 1 FROM reviews JOIN answers ON review = reviews.id
    WHERE reviews.case_number = adjudications.case_number AND reason NOT IN ('kept', 'imported')
    AND answers.question = adjudications.question AND answers.at > adjudications.at
    AND iif(answers.question = {WHOLE_CASE}, {ANYTHING.values[1].id}, answers.value)
        != coalesce(adjudications.value, 0)
)"""


class Adjudications(Rows):
    def of_case(self, case: int) -> dict[str, Adjudication]:
        """Return the settlement that counts for each question, by its name."""
        sql = (
            f"SELECT {HAS_LAPSED}, question, value, adjudicator, at, note FROM adjudications "
            "WHERE case_number = :case ORDER BY at"
        )
        found = {}
        for has_lapsed, question, value, *details in self._run(sql, case=case):
            if question == WHOLE_CASE:
                said = next((each.name for each in ANYTHING.values if each.id == value), None)
                found[ANYTHING.name] = has_lapsed, Adjudication(ANYTHING.name, said, *details)
            elif names := self._database.form().names_of(question, value):
                found[names[0]] = has_lapsed, Adjudication(*names, *details)
        return {name: each for name, (has_lapsed, each) in found.items() if not has_lapsed}

    def add(self, case: int, adjudication: Adjudication[int]) -> None:
        self._put("adjudications", case_number=case, **vars(adjudication))
        self._database.touch(case)

    def remove_latest(self, case: int, question: Question, at: str) -> bool:
        """Delete a question's latest settlement if it was made `at` this time. Return whether it
        was."""
        ids = to_json([part.id for part in question.parts])
        own = "case_number = :case AND question IN (SELECT value FROM json_each(:ids))"
        if self._value(f"SELECT max(at) FROM adjudications WHERE {own}", case=case, ids=ids) != at:
            return False
        self._run(f"DELETE FROM adjudications WHERE {own} AND at = :at", case=case, ids=ids, at=at)
        self._database.touch(case)
        return True

    def verdicts(self) -> list[tuple[float, bool]]:
        """Return, for each verdict on a likely error, how much the model doubted the label and
        whether it was changed. The latest comes last."""
        sql = (
            f"SELECT predicted_probability, action = '{CHANGED}' FROM log "
            "WHERE (case_number, at, reviewer) IN (SELECT case_number, at, adjudicator "
            f"FROM adjudications) AND action IN ('{KEPT}', '{CHANGED}') ORDER BY at"
        )
        return [(doubt, bool(is_changed)) for doubt, is_changed in self._run(sql)]

    def cases(self) -> list[int]:
        return [row[0] for row in self._run("SELECT DISTINCT case_number FROM adjudications")]

    def cases_by_adjudicator(self) -> dict[str, int]:
        """Count, for each person, the cases on which they had the last word about a question."""
        sql = (
            "SELECT adjudicator, count(DISTINCT case_number) FROM ("
            "SELECT case_number, adjudicator, max(at) FROM adjudications "
            "GROUP BY case_number, question) GROUP BY adjudicator"
        )
        return dict(map(tuple, self._run(sql)))
