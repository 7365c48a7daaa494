"""Answer a prompt with a chat model of transformers, and sample each token on the device."""

import argparse

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import snug

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("prompt")
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--tokens", type=int, default=64, help="the most to generate")
parser.add_argument("--top-k", type=int, default=40, help="1 always takes the likeliest")
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()


def sample(logits: torch.Tensor) -> torch.Tensor:
    best, tokens = logits.topk(arguments.top_k)
    return tokens[torch.multinomial(torch.softmax(best / 0.7, 0), 1)]


tokenizer = AutoTokenizer.from_pretrained(arguments.model)
chat = [{"role": "user", "content": arguments.prompt}]
prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
model = AutoModelForCausalLM.from_pretrained(arguments.model)
capacity, chunk = len(prompt) + arguments.tokens, 64
program = snug.causal_lm(model, capacity, chunk, sample=sample, target="native")
program.state["snug.generator"] = [arguments.seed, 0]

for start in range(0, len(prompt), chunk):
    answer = program.prefill([prompt[start : start + chunk]], start).token.tolist()
while len(answer) < arguments.tokens and answer[-1] != tokenizer.eos_token_id:
    answer += program.decode([answer[-1:]], len(prompt) + len(answer) - 1).token.tolist()
print(tokenizer.decode(answer, skip_special_tokens=True))
