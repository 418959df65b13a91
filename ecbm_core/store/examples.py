"""The pictures that show what a value looks like. Each `Value` lists the numbers of its own."""

from ecbm_core.store.database import Rows


class ExamplePictures(Rows):
    def add(self, picture: bytes) -> int:
        """Store an example, and return its number."""
        sql = "INSERT INTO examples (picture) VALUES (:picture) RETURNING number"
        return self._value(sql, picture=picture)

    def picture(self, number: int) -> bytes | None:
        """Return an example as a JPEG."""
        return self._value("SELECT picture FROM examples WHERE number = :number", number=number)

    def erase(self, number: int) -> None:
        """Erase an example's picture. The row stays, so that its number never leads a stale page to
        another picture."""
        self._run("UPDATE examples SET picture = x'' WHERE number = :number", number=number)
