"""The main block fits a model."""

from harness import compare
from sklearn.linear_model import LinearRegression

from mapreduce import Mapper

MODEL = LinearRegression()


class Job(Mapper):
    def map(self, key, value):
        yield key, round(MODEL.predict([[value]])[0])


if __name__ == "__main__":
    MODEL.fit([[0], [1]], [3, 5])
    compare(Job)
