"""WAV files, against Python's own reader and writer."""

import wave
from pathlib import Path

import numpy as np
import pytest
from harness import SHARED, identity, load, needs_shared

STEREO = np.random.default_rng(0).integers(-32768, 32768, (2, 50)).astype(np.int16)
MONO = STEREO[:1]


def write_wav(channels, width=2):
    with wave.open("in.wav", "wb") as file:
        file.setparams((len(channels), width, 16000, 0, "NONE", ""))
        words = (channels.T.astype(np.int32, order="C") << 16).view(np.uint8).reshape(-1, 4)
        file.writeframes(words[:, -width:].tobytes())
    return "--input=@in.wav"


def read_wav(path):
    with wave.open(path) as file:
        assert file.getsampwidth() == 2
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16)
        return file.getframerate(), samples.reshape(-1, file.getnchannels()).T.tolist()


@pytest.mark.parametrize(
    ("declared", "sound", "expected"),
    [
        ("[?]", MONO, MONO[0]),
        ("[?,1,?]", MONO, MONO[None]),
        ("[?,50]", MONO, MONO),
        ("[1,2,?]", STEREO, STEREO[None]),
        ("[?,2]", STEREO, STEREO.T),
        ("[2,?]", MONO, MONO[[0, 0]]),
        ("[1,?]", STEREO, STEREO.mean(0, keepdims=True)),
    ],
)
def test_reads_into_the_inputs_layout(tidemill, declared, sound, expected):
    done = tidemill("run", identity(f"{declared},f32"), write_wav(sound, width=3), "--outputs=out")
    assert load("out")["result0"] == (expected / 32768).tolist()
    assert ("the mean of 2" in done.stderr) == (expected.size < sound.size)


@pytest.mark.parametrize("declared", ["[1,2,?],f32", "[?,2],f64", "[2,50],si16"])
def test_sound_passes_through_unchanged(tidemill, declared):
    write_wav(STEREO)
    tidemill("run", identity(declared), "--input=in.wav", "--output=OUT.WAV")
    assert read_wav("OUT.WAV") == (16000, STEREO.tolist())


def test_clips_and_says_so(tidemill):
    arguments = [identity("[1,5],f16"), "--input=0.5 1 -3 nan inf", "--output=out.wav", "--sample-rate=24000"]
    assert "reaches 3, and is clipped" in tidemill("run", *arguments).stderr
    assert read_wav("out.wav") == (24000, [[16384, 32767, -32768, 0, 32767]])


@pytest.mark.parametrize(
    ("declared", "options", "phrase"),
    [
        ("[?],f32", ["--sample-rate=24000"], "16000 Hz, and not 24000"),
        ("[1,60],f32", [], "has 50 frames, but arg0 takes 60"),
        ("[3,?],f32", [], "has 2 channels, but arg0 takes 3"),
        ("[?],si64", [], "arg0 does not take sound"),
    ],
)
def test_sound_that_does_not_fit(tidemill, declared, options, phrase):
    tidemill.refuses("run", identity(declared), write_wav(STEREO), *options, saying=["in.wav", phrase])


def test_damaged_sound(tidemill):
    write_wav(MONO)
    Path("in.wav").write_bytes(Path("in.wav").read_bytes()[:30])
    tidemill.refuses("run", identity("[?],f32"), "--input=@in.wav", saying=["in.wav"])


def test_results_that_are_not_sound(tidemill):
    arguments = [identity("[80,100],f32"), "--random", "--output=out.wav"]
    tidemill.refuses("run", *arguments, saying=["--sample-rate"], status=2)
    tidemill.refuses("run", *arguments, "--sample-rate=8000", saying=["f32[80,100] is not audio"])


@needs_shared
@pytest.mark.heavy
def test_the_codec_writes_speech(tidemill):
    arguments = [SHARED / "programs/neucodec-decoder.mil", "--random", "--input=1x3xi32=7 800 9000"]
    tidemill("run", *arguments, "--output", "speech.wav", "--sample-rate", "24000")
    tidemill("run", *arguments, "--output", "speech.npy")
    expected = np.clip(np.rint(np.load("speech.npy") * 32768), -32768, 32767)
    assert expected.shape == (1, 3 * 480)
    assert read_wav("speech.wav") == (24000, expected.tolist())
