"""What the applications mean by a word: a run of letters, in any script, with their accents."""

import re
import unicodedata
from functools import cache

_ASCII_WORD = re.compile("[A-Za-z]+")
_JOINERS = "\u200c\u200d"  # inside Persian and Indic words


def words(text: str) -> list[str]:
    """Return the words in some text.  An accent counts the same however it was typed."""
    if text.isascii():
        return _ASCII_WORD.findall(text)
    # re's \w leaves out combining marks, and so would break a Hindi word at every vowel.
    text = unicodedata.normalize("NFC", text)
    # So search a string of the characters' kinds instead: "hi, you" is "LLPZLLL".
    kinds = "".join(map(_kind, text))
    return [text[word.start() : word.end()] for word in re.finditer("L(?:J*[LM])*", kinds)]


@cache
def _kind(character: str) -> str:
    """Return L for a letter, M for a mark, J for a joiner, and something else for the rest."""
    return "J" if character in _JOINERS else unicodedata.category(character)[0]
