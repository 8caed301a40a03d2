"""The main block uses the engine and the models before the job does."""

import sqlalchemy
from harness import compare
from sqlalchemy import orm

from mapreduce import Mapper


class Base(orm.DeclarativeBase):
    pass


class User(Base):
    __tablename__ = "users"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)


ENGINE = sqlalchemy.create_engine("sqlite:///users.db")
Session = orm.sessionmaker(ENGINE)


class Job(Mapper):
    def map(self, key, value):
        with Session() as session, ENGINE.connect() as connection:
            users = [user.id for user in session.query(User).where(User.id > value)]
            count = connection.scalar(sqlalchemy.text("SELECT count(*) FROM users"))
        yield key, (users, count)


if __name__ == "__main__":
    Base.metadata.create_all(ENGINE)
    with Session() as session:
        session.add_all([User(id=1), User(id=2)])
        session.commit()
        session.query(User).all()
    compare(Job)
