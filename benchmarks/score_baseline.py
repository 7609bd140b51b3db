"""CMD-1 as a data scientist would script it with pandas, `re` and scikit-learn. `score_speed` times it.

python -m benchmarks.score_baseline MESSAGES.csv MODEL.joblib
"""

import re
import sys
from functools import cache
from pathlib import Path

import joblib
import pandas as pd
import simplemma
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

WORD = re.compile(r"[a-z']+")


@cache
def lemma(word: str) -> str:
    return simplemma.lemmatize(word, lang="en").lower()


def lemmatize(text: str) -> str:
    return " ".join(map(lemma, WORD.findall(text.lower())))


def read(path: str, terms: str) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    lemmas = frame["text"].map(lemmatize)
    return frame, lemmas, lemmas.str.contains(terms)


def train(messages: str, term_file: str, out: str) -> None:
    phrases = map(re.escape, Path(term_file).read_text().splitlines())
    terms = rf"\b(?:{'|'.join(phrases)})\b"
    frame, lemmas, passed = read(messages, terms)
    model = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 5), min_df=2),
        LogisticRegression(l1_ratio=1, solver="liblinear", alpha=0.1),
    )
    joblib.dump((terms, model.fit(lemmas[passed], frame["label"][passed] == "1")), out)


def score(messages: str, saved: str) -> None:
    terms, model = joblib.load(saved)
    frame, lemmas, passed = read(messages, terms)
    frame["probability"] = 0.0
    frame.loc[passed, "probability"] = model.predict_proba(lemmas[passed])[:, 1]
    frame["decision"] = (frame["probability"] >= 1 / 21).map({True: "alert", False: "routine"})
    frame.to_csv(sys.stdout, index=False)


if __name__ == "__main__":
    score(*sys.argv[1:])
