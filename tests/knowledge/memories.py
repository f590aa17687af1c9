"""Memories as a user would write them."""

import sqlite3

from tests.knowledge.scripted import answer, stated


class Empty:
    def remember(self, text, **options):
        pass

    def query(self, question):
        return "unknown"


class EmptyWithGraph(Empty):
    def remember(self, text, **options):
        return {"chunks": [], "web_searches": [], "series": []}

    def graph(self):
        return []


class Echo:
    """It keeps its texts in SQLite, which refuses a second thread."""

    def __init__(self):
        self.database = sqlite3.connect(":memory:")
        self.database.execute("create table texts (text)")

    def remember(self, text, **options):
        print("remembering")
        self.database.execute("insert into texts values (?)", [text])

    def query(self, question):
        return " ".join(text for (text,) in self.database.execute("select text from texts"))


class EchoOfTheLast(Empty):
    def remember(self, text, **options):
        self.text = text

    def query(self, question):
        return f"{question} {self.text}"


class Latest:
    """The latest report closes every earlier one of its kind."""

    def __init__(self, dataset):
        self.edges = []

    async def remember(self, text, reference_time):
        when = f"{reference_time:%Y-%m-%dT%H:%M:%SZ}"
        for fact in stated(text):
            for edge in self.edges:
                if (edge["source"], edge["relation"]) == (fact["source"], fact["relation"]):
                    edge |= {"invalid_at": when, "expired_at": when}
            self.edges.append({part: fact[part] for part in ("source", "relation", "target")} | {"valid_at": when})
        return {"cost_usd": 0.01}

    async def query(self, question):
        facts = [{"id": 0, **edge} for edge in self.edges]
        return answer({"question": question, "facts": facts, "current_time": "2030"}) | {"cost_usd": 0.01}


class LatestWithGraph(Latest):
    def graph(self):
        return self.edges


class Crashing(Empty):
    def query(self, question):
        raise ConnectionError("the index is down")
