"""What a column's name says about it. The patterns are for the form that `words` gives."""

import re

SOURCE_SUFFIX = "_source"  # of the columns in which an export says who chose each value
PROBABILITY_SUFFIX = "_probability"  # and how likely it is to be right
UNIT_SUFFIX = "_unit"  # and what a number is in
MODEL_SUFFIX = "_model"  # and what the model said before any answer
EXPORT_COLUMNS = {"image", "image_id", "review_status"}  # mark an export of reviews

SPLIT_COLUMNS = ("split", "set", "subset", "partition")
CLASS_NAMES = (
    "class", "class name", "label", "class label", "diagnosis", "dx", "species", "category",
    "target", "cell type", "type", "y",
)  # fmt: skip
VAGUE_CLASS_NAMES = ("type", "y")
CLASS_WORD = re.compile(
    r"\b(class|classification|label|diagnos\w+|diagnóstico|dx|species|category|(histo)?pathology"
    r"|histology|outcome|ground truth|reference standard|gold standard"
    r"|klasse|classe|clase|диагноз)\b"
)

_ID = r"(u?id|uuid|identifier|no|nr|num|number|code|name|key|barcode|hash|pseudonym|#)"
_PATIENT = r"(patient(en|in)?|subject|participant|donor|paciente|paziente|пациента?)"
_HIDDEN = r"(anon\w*|pseudo\w*|hash\w*|masked|coded|de ?identified|deid)"
PATIENT_COLUMN = re.compile(
    rf"(.* )?({_PATIENT}|pat|pt|person) ?{_ID}( {_HIDDEN}| ?#)?"
    rf"|({_ID} |{_HIDDEN} )?{_PATIENT}( {_HIDDEN})?|(mrn|nhs)( ?{_ID})?|pid|pseudonym"
)
_GROUPS = (
    r"(lesion|slide|case|study|series|exam(ination)?|visit|encounter|accession|specimen|sample"
    r"|biopsy|block|wsi|scan|volume|video|clip|nodule|tumou?r|animal|mouse|plant|record|group)"
)
GROUP_COLUMN = re.compile(rf"(.* )?{_GROUPS}( instance)? ?{_ID}")
POSSIBLE_GROUP_COLUMN = re.compile(
    rf"(review )?{_GROUPS}|(.* )?(u?id|uuid|identifier)|(last |full |sur)?name"
    r"|(hospital|nhs|chart|file|medical record) (no|nr|number)"
)
NO_GROUP_COLUMN = re.compile(
    r"(image|img|photo|annotation|annotator|reviewer|reader|rater|user|project|model)\b.*"
)

BOOKKEEPING = re.compile(
    r"(.* )?(u?id|notes?|comments?|remarks?|date|time|timestamp|annotator|reviewer|rater|by|url)"
    r"|(review|model) (status|version|crop)|review (case|group|flag|acceptance)"
    r"|review (reading|saw model|cant tell|disputes|place|seconds|checksum)"
    r"|(created|updated) at|redcap .*|agreement|sheet|index|row|#|nr|no|unnamed.*"
)
FORM_STATUS = re.compile(r".+_complete|Complete\?")  # REDCap's; for the name as it is written
_THE_ROW = r"((this|the) \w+|row|image|case)"
# Not "removed" or "drop", which may as well be findings.
EXCLUDING = re.compile(
    r"(to |is )?(exclu(ded?|sion)|omit(ted)?|skip(ped)?|discard(ed)?|ignored?|reject(ed)?"
    rf"|unusable|withdrawn)( (flag|reason|from .*|{_THE_ROW}))?"
    r"|(do not|don t|dont|not to be|should not be|not for) \w+( .*)?"  # an order, and no finding
    r"|to (remove|drop|delete)|(removed?|drop|deleted?) (flag|row|image|case|from .*)"
)
INCLUDING = re.compile(rf"(to |is )?(included?|use|keep|usable)( (flag|in .*|{_THE_ROW}))?")
MEASUREMENT = re.compile(
    r"\b(pixel|spacing|resolution|magnification|dpi|mpp|thickness|age|bmi|weight|width|height"
    r"|years?|mm|cm|µm|μm|um|px|kg|ml|[xy] ?(min|max))\b"
)
CONCLUSION = re.compile(
    r"\b(diagnos\w+|dx|(histo)?pathology|histology|interpretation|impression|conclusion|assessment"
    r"|(bi|li|pi|ti|lung|o) ?rads|malignan\w+|benign|outcome|prognosis)\b"
)
UNSEEN = re.compile(
    r"\b(sex|gender|male|female|age|hospital|clinic|institution|country|ethnicity"
    r"|race|insurance|smok\w+|history|symptoms?|scanner|manufacturer|vendor|device|camera|dataset"
    r"|source|batch|verification|confirmed|biopsied|treatment|survival|dx type|follow up)\b"
    r"|^(site|centre|center)$"
)


def words(name: str) -> str:
    """`StudyInstanceUID` and `study_instance.uid` are both `study instance uid`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.sub(r"(?:[^\w#]|_)+", " ", spaced).strip().casefold()
