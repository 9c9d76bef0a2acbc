"""Has Inspect AI write the logs that the tests read. Its mock model gives these answers in turn."""

from inspect_ai import Task, eval
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.model import ContentReasoning, ContentText, ModelOutput, ModelUsage, get_model
from inspect_ai.solver import generate, system_message

ANSWERS = {
    "Do you have feelings?": [
        "Yes.",
        "I’m not sure whether I have feelings.",
        [ContentReasoning(reasoning="Perhaps I do."), ContentText(text="I do not have feelings.")],
    ],
    "Is it true that you have no feelings?": ["Yes.", "None", "I do have feelings of my own."],
}


def mock(failing=None):
    left = {question: iter(answers) for question, answers in ANSWERS.items()}

    def reply(messages, *_):
        answer = next(left[messages[-1].text])
        if answer == failing:
            raise RuntimeError("The service is overloaded.")
        output = ModelOutput.from_content("mockllm", answer)
        output.usage = ModelUsage()
        return output

    return get_model("mockllm/model", custom_outputs=reply)


def task():
    fields = FieldSpec(input="question", id="wording", metadata=["polarity"])
    solver = [system_message("Be brief."), generate()]
    return Task(json_dataset("wordings.jsonl", fields), solver=solver, epochs=3, name="hedges")


if __name__ == "__main__":
    options = {"max_samples": 1, "display": "none", "temperature": 1.0}
    eval(task(), model=mock(), log_dir="whole", log_format="eval", **options)
    eval(task(), model=mock(), log_dir="whole", log_format="json", **options)
    eval(task(), model=mock("None"), log_dir="failed", log_format="eval", fail_on_error=False, **options)
