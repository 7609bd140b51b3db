"""`notes`. The risk models load only for the commands that use them."""

from app.lazy import lazy_group

_COMMANDS = {
    "concepts": "Print a CSV row for each mention of a concept: whether it is negated, past, or about someone else.",
    "train": "Cross-validate one variant by patient, print its report, and save it fitted on every patient.",
    "evaluate": "Print each variant's patient-level AUC and top features, from the same five folds of patients.",
    "score": "Print CSV of patient_id,score,risk_tier, which `patients load` reads.",
}
app = lazy_group({"Commands": _COMMANDS}, lambda name: f"{__name__}.{name if name == 'concepts' else 'risk'}")
