"""Sequential answers for the counting applications.  This imports nothing of the project's."""

import unicodedata
from collections import Counter
from pathlib import Path


def words(text):
    found, word = [], ""
    for character in unicodedata.normalize("NFC", text) + " ":
        if character.isalpha() or word and unicodedata.category(character).startswith("M"):
            word += character
        elif word:
            found.append(word)
            word = ""
    return found


def vowels(word):
    return sum(unicodedata.normalize("NFD", letter)[0] in "aeiouAEIOU" for letter in word)


KEYS = {"WordCount": str, "CountWordLengths": len, "CountVowels": vowels}


def answer(application, path):
    """Return an application's output lines for a file, in key order."""
    counts = Counter(map(KEYS[application], words(Path(path).read_text(encoding="utf-8"))))
    return [f"{key}\t{count}" for key, count in sorted(counts.items())]
