"""A decorator keeps its notes in the class, and they change when the program first uses it."""

import sqlalchemy
from harness import compare
from sqlalchemy.orm import Mapped, Session, mapped_column, registry

from mapreduce import Mapper

MODELS = registry()


@MODELS.mapped
class Shop:
    __tablename__ = "shops"
    number: Mapped[int] = mapped_column(primary_key=True)


class Job(Mapper):
    def map(self, key, value):
        with Session(sqlalchemy.create_engine("sqlite:///shops.db")) as session:
            yield key, session.get(Shop, value).number


if __name__ == "__main__":
    engine = sqlalchemy.create_engine("sqlite:///shops.db")
    MODELS.metadata.create_all(engine)
    with Session(engine) as session, session.begin():
        session.add_all([Shop(number=0), Shop(number=1)])
    compare(Job)
