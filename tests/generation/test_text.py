"""Generation on text, from Python and from the command line."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import tidemill
from checksum_model import TABLE, VOCABULARY, continuation, write_program
from harness import ROOT, save
from tokenizers import Tokenizer, decoders, models

pytestmark = pytest.mark.filterwarnings("ignore::tidemill.Remark")

# ASCII, then the two bytes of an é, then the end.
PIECES = [*map(chr, range(128)), "<0xC3>", "<0xA9>", "<end>"]
END = VOCABULARY - 1
TEMPLATE = (
    "{% for m in messages %}{{ m.role[0] + m.content + eos_token }}{% endfor %}"
    "{{ '>' * add_generation_prompt }}"
)


def write_export(table=TABLE, template=TEMPLATE):
    write_program()
    save("model.safetensors", {"table": table})
    tokenizer = Tokenizer(models.BPE({piece: i for i, piece in enumerate(PIECES)}, [], byte_fallback=True))
    tokenizer.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    tokenizer.add_special_tokens(["<end>"])
    tokenizer.save("tokenizer.json")
    settings = {"eos_token": {"content": "<end>"}, "chat_template": template}
    Path("tokenizer_config.json").write_text(json.dumps(settings), encoding="utf-8-sig")
    return tidemill.load("model.mlir", ".")


def answering(prompt, answer):
    """A table with which the prompt's tokens lead to the answer's."""
    table, tokens = TABLE.copy(), list(prompt)
    for token in answer:
        table[sum(t * place for place, t in enumerate(tokens, 1)) % VOCABULARY, token] = 9
        tokens.append(token)
    assert continuation(prompt, len(answer), table) == list(answer)
    return table


def command(*arguments, status=0):
    words = [sys.executable, "-m", "tidemill.generate", *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def test_streams_whole_characters_until_the_models_own_end(empty_folder):
    generator = tidemill.TextGenerator(write_export(answering(b"ca", [*b"f", 128, 129, END])))
    assert [piece[1:] for piece in generator.stream(["ca"])] == [
        ("f", None),
        ("", None),
        ("é", None),
        ("", "stop"),
    ]
    assert generator.generate(["ca", "caf"], stop_tokens=[129]) == ["f", ""]
    with pytest.raises(TypeError, match="list of prompts"):
        generator.generate("ca")


def test_chats_through_the_template(empty_folder):
    write_export(answering([*b"uhi", END, *b">"], [*b"ok\x1b", END]))
    assert command(".", "--chat", "hi").stdout == "ok\\x1b\n"


def test_a_template_is_kept_from_the_interpreter(empty_folder):
    generator = tidemill.TextGenerator(write_export(template="{{ messages.__class__.__name__ }}"))
    with pytest.raises(tidemill.Error, match=r"chat template: .*unsafe"):
        generator.generate([[{"role": "user", "content": "hi"}]])


def test_the_command_keeps_prompts_in_order(empty_folder):
    texts = ["a longer prompt here", "b", "cc", "dé", "e"]
    generator = tidemill.TextGenerator(write_export())
    Path("prompts").write_text("\ufeff" + "\n".join(texts[1:]) + "\n\n", newline="\r\n")
    done = command("model.mlir", texts[0], "--prompts=prompts", "--top-k=9", "--seed=3", "--json", "--stats")
    lines = [json.loads(line) for line in done.stdout.split("\n")[:-1]]
    expected = generator.generate(texts, top_k=9, temperature=1, seed=3)
    assert [(line["prompt"], line["text"]) for line in lines] == list(zip(texts, expected, strict=True))
    assert "prompt 0 filled the context of 24 tokens" in done.stderr
    assert "to the model's time" in done.stderr


def test_the_command_takes_ids_and_names_its_problems(empty_folder):
    write_export()
    done = command(".", "--ids", "1, 2 3", "--max-new-tokens=4")
    assert done.stdout == " ".join(map(str, continuation([1, 2, 3], 4))) + "\n"
    Path("tokenizer.json").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "tokenizer.json: this file is a Git LFS pointer" in command(".", "hi", status=1).stderr


@pytest.mark.heavy
def test_smollm2_says_what_transformers_says(empty_folder):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    subprocess.run([sys.executable, ROOT / "examples/generation/export.py", "export"], check=True)
    theirs = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(name)

    def their_text(prompt):
        is_chat = not isinstance(prompt, str)
        inputs = (
            tokenizer.apply_chat_template(
                prompt, add_generation_prompt=True, return_dict=True, return_tensors="pt"
            )
            if is_chat
            else tokenizer(prompt, return_tensors="pt")
        )
        tokens = theirs.generate(**inputs, max_new_tokens=40, do_sample=False)
        return tokenizer.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    questions = ["What is the capital of France?", "Explain how a tide mill works, step by step, to a child."]
    prompts = [
        "Once",
        "def fibonacci(n):",
        *([{"role": "user", "content": question}] for question in questions),
        "Le café est",
        "The tide comes in twice a day. " * 12,
    ]
    expected = [their_text(prompt) for prompt in prompts]
    ours = tidemill.TextGenerator(tidemill.load("export/model.mlir", "export"))
    assert [ours.generate([prompt], max_new_tokens=40)[0] for prompt in prompts] == expected
    assert ours.generate(prompts, max_new_tokens=40) == expected
    assert command("export", "--chat", questions[0], "--max-new-tokens=40").stdout == expected[2] + "\n"
