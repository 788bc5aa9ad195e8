"""Free text as counts of terms: words, symbols, and pairs of neighbours."""

import unicodedata
from typing import Any

import numpy as np

# Scripts written without spaces (Thai, kana, Han) give a token for each character; pairs then act as words.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
# Python's \w leaves out combining marks, which would cut words in Indic scripts to pieces.
_MARKS = "\u0300-\u036f\u0900-\u0dff"
_SYMBOLS = "!?%$£€\u2600-\u27bf\U0001f300-\U0001faff"
_TOKEN = f"[{UNSPACED}{_SYMBOLS}]|(?:[^\\W{UNSPACED}]|[{_MARKS}])+"


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def count_terms(texts: list[str]) -> tuple[Any, list[str]]:
    """A sparse matrix with a row for each text and a column for each term, and the terms in sorted order."""
    from scipy.sparse import csr_array
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(preprocessor=_folded, token_pattern=_TOKEN, ngram_range=(1, 2), dtype=np.int32)
    if not any(map(counter.build_analyzer(), texts)):  # the vectoriser refuses an empty vocabulary
        return csr_array((len(texts), 0), dtype=np.int32), []
    return csr_array(counter.fit_transform(texts)), counter.get_feature_names_out().tolist()
