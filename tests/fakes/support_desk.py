"""A scripted agent and judge for the order-reply skill, which the README, the tutorial and the picture use."""

import json

# What the agent can say, by the word that an instruction or a critique must have.
SENTENCES = {
    "Friday": "Your order will arrive on Friday.",
    "refund": "If you would rather not wait, we can give you a refund.",
    "apology": "Please accept our apology for the delay.",
    "voucher": "Here is a voucher for your next order.",
    "tracking": None,  # it never knows the number
}
TOPICS = {"refund": "a refund", "apology": "an apology", "voucher": "a voucher", "tracking": "a tracking number"}


def agent(call):
    """Follows its skill and any critique, and knows nothing else."""
    told = call.system + (call.prompt if call.retrying else "")
    said = [sentence for word, sentence in SENTENCES.items() if sentence and word in told]
    return " ".join(said) or "I do not know when your order will arrive."


def judge(call):
    """Passes an assertion if the reply has the sentence that it asks for."""
    grades = []
    for number, assertion in enumerate(call.assertions, 1):
        word = next(word for word in SENTENCES if word in assertion)
        if word in call.work:
            grade = {"quote": SENTENCES[word], "evidence": "The reply says so.", "outcome": "pass"}
        else:
            grade = {
                "quote": None,
                "evidence": f"The reply never mentions {TOPICS.get(word, word)}.",
                "outcome": "fail",
            }
        grades.append({"id": number, **grade})
    return json.dumps({"results": grades})
