import re
import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from proofkit._browser.names import MediaNames


def test_a_portable_name_is_its_files_name():
    assert MediaNames("still").claim("Après l'envoi (1)") == "stills/Après l'envoi (1).png"
    assert MediaNames("recording").claim("console") == "recordings/console.mp4"


@given(
    st.lists(st.text('aAéÉe\u0301_:?"*<>|', min_size=1, max_size=3) | st.sampled_from(["NUL", "com1.a"]), unique=True)
)
def test_every_name_gets_a_file_of_its_own_that_any_system_can_hold(wanted):
    names = MediaNames("still")
    files = [unicodedata.normalize("NFC", names.claim(name)).casefold() for name in wanted]
    assert len(set(files)) == len(wanted)
    assert not [file for file in files if re.search(r'[:?"*<>|]|/(nul|com1)\.', file)]
