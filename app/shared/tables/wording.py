"""What the commands say about a table, in the words of the pages."""

import re

from ecbm_core.data.choices import CHANGE_IT
from ecbm_core.storage.paths import data_home, home

_CONTROLS = {
    r"give (another with )?--class-column": "make another column the Class",
    r"give --image-column": "make that column the Image",
    r'Say which, with "box_unit" in --choices': "Say which above",
    r"ame (its encoding|another) with --encoding": r"ame \1 under Encoding",
    rf"(Of the sheets .*){re.escape(CHANGE_IT)}": r"\1You can change that under Sheets.",
    rf"(one-hot columns .*){re.escape(CHANGE_IT)}": r"\1You can part them under Join columns.",
    rf"(belong together. ){re.escape(CHANGE_IT)}": r"\1You can change that column's role.",
    rf"(make it a group). {re.escape(CHANGE_IT)}": r"\1: add the table again, and change its role.",
    re.escape(CHANGE_IT): "You can change that under the column's Values.",
    r"; `ecbm data check` lists them all": "",
}


def for_page(message: str) -> str:
    """With the page's controls in place of the command's flags, and no folder of the server's."""
    for flags, control in _CONTROLS.items():
        message = re.sub(flags, control, message)
    for folder, name in ((data_home(), "the data folder"), (home(), "its own folder")):
        for spelling in (folder, folder.resolve()):
            message = re.sub(rf"{re.escape(str(spelling))}\S*?(?=[.,]?(\s|$))", name, message)
    return message
