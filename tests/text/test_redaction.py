import hashlib
import json
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memobs.text.redaction import redact_secrets
from tests.support import python, shared_data

BODY = "Zq8Lm2Xv7Rt4Bn6Kp1Wc9Hd3Fs5Gj0Ya2Ue4"
KEYS = [
    *(
        prefix + BODY
        for prefix in ("sk-", "sk-proj-", "sk-ant-api03-", "sk_live_", "ghp_", "github_pat_", "hf_")
    ),
    *(prefix + BODY for prefix in ("glpat-", "xoxb-12-", "AIza", "xai-", "gsk_", "npm_")),
    "AKIA" + "ZQ8LM2XV7RT4BN6K",
    f"eyJ{BODY}.eyJ{BODY}.{BODY}",
    f"-----BEGIN RSA {'PRIVATE'} KEY-----\nProc-Type: 4\n{BODY}\n-----END RSA PRIVATE KEY-----",
]


@given(
    st.sampled_from(KEYS),
    st.sampled_from(["", "key: ", "密钥是", '"', "A="]),
    st.sampled_from(["", ".", "。", '"']),
)
def test_keys_go_and_their_surroundings_stay(key, before, after):
    assert redact_secrets(before + key + after) == f"{before}[REDACTED]{after}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgres://app:hunter2@db/x", "postgres://app:[REDACTED]@db/x"),
        ("redis://:p@ss@cache:6379", "redis://:[REDACTED]@cache:6379"),
        (f"Authorization: Bearer {BODY}", "Authorization: Bearer [REDACTED]"),
        (f'{{"client_secret": "{BODY}"}}', '{"client_secret": "[REDACTED]"}'),
        ("my password is Tr0ub4dor!x", "my password is [REDACTED]"),
        (f"https://x.test/?api_key={BODY}&page=2", "https://x.test/?api_key=[REDACTED]&page=2"),
        ("我的密码是abc12345xyz，别忘了", "我的密码是[REDACTED]，别忘了"),
        (f"-----BEGIN {'PRIVATE'} KEY-----\n{BODY}", "[REDACTED]"),
    ],
)
def test_passwords_and_tokens_go(text, expected):
    assert redact_secrets(text) == expected
    assert redact_secrets(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        f"sha256 {hashlib.sha256(b'x').hexdigest()}, id {uuid.UUID(int=7)}",
        "prefers sk-learn-compatible-estimators and task-oriented-dialogue-systems-2026",
        "the password is forgotten; max_token=100000000; the secret is patience",
        "http://localhost:8080/@ann and ann@example.org",
        "the bearer of bad news",
    ],
)
def test_harmless_text_stays(text):
    assert redact_secrets(text) == text


def test_real_conversations_hold_no_secret():
    samples = json.loads(shared_data("locomo/locomo10.json").read_text())
    sessions = [
        turns for sample in samples for turns in sample["conversation"].values() if isinstance(turns, list)
    ]
    texts = [turn["text"] for turns in sessions for turn in turns]
    assert len(texts) == 5882
    assert [text for text in texts if redact_secrets(text) != text] == []


def test_repetitive_input_is_got_through():
    # Quadratic work on texts of this size would take hours, so finishing at all is the assertion.
    program = """
from memobs.text.redaction import redact_secrets
for unit in ["sk-", " sk-", "eyJaaaaaaaa.", "-eyJ", "://a:", "://", "a@", "token=", "password is ", "Bearer ",
             "-----BEGIN PRIVATE KEY", "-----BEGIN PRIVATE KEY-----", "-", "api_key=1"]:
    redact_secrets("://a: private key " + unit * (1_000_000 // len(unit)))
print("done")
"""
    assert python("-c", program).stdout == "done\n"
