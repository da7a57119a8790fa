"""What a server's reason for ending a reply means."""

import re
from typing import Literal

# `discarded`: the text must not be used, or nothing says that it is whole.
Finish = Literal["stop", "cut_off", "refused", "discarded"]

_WHOLE = re.compile(
    r"stop|eos|eos_token|end_turn|stop_sequence|complete|tool_calls|tool_use|function_call"
)
_CUT_OFF = re.compile(r"cut_off|(model_)?length|max_(output_)?tokens|model_context_window_exceeded")
_REFUSED = re.compile(
    r"refus(al|ed)|content_filter.*|(image_)?(safety|recitation|prohibited_content)"
    r"|blocklist|spii|sensitive|guardrail_intervened"
)


def finish_of(reason: object) -> Finish:
    """A reason that is not known never gives an answer: `12` may be the start of `12500`."""
    word = str(reason).strip().lower() if reason else "stop"
    if _WHOLE.fullmatch(word):
        return "stop"
    if _CUT_OFF.fullmatch(word):
        return "cut_off"
    return "refused" if _REFUSED.fullmatch(word) else "discarded"
