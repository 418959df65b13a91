"""The pictures that show what a value looks like. Each `Value` lists the numbers of its own."""

from ecbm_core.store.database import Rows

_ONE = "number = :number"


class ExamplePictures(Rows):
    def add(self, picture: bytes) -> int:
        last = self._value("SELECT max(number) FROM examples")
        number = (last or 0) + 1
        self._put("examples", number=number, picture=picture)
        return number

    def picture(self, number: int) -> bytes | None:
        """Return an example as a JPEG."""
        return self._value(f"SELECT picture FROM examples WHERE {_ONE}", number=number)

    def erase(self, number: int) -> None:
        """Erase an example's picture. The row stays, so that its number never leads a stale page to
        another picture."""
        self._run(f"UPDATE examples SET picture = x'' WHERE {_ONE}", number=number)
