"""The programs must also build with the libraries of RHEL 9.5, which are older than Debian's."""

import re
import subprocess

import pytest

from harness import build, host

NEWEST_ALLOWED = {"GLIBC": "2.34", "ELFUTILS": "0.191", "LIBSYSTEMD": "252", "LIBBPF": "1.1.0",
                  "XZ": "5.2", "ZLIB": "1.2.11"}
# libelf numbers its versions apart from libdw.
NEWEST_LIBELF = "1.7"

# libcurl's symbols have no versions. Add a name here once you have found it in 7.76's headers.
IN_CURL_7_76 = set("""
    CURL CURLU CURLUcode CURLcode CURLE_OK CURLUE_BAD_PORT_NUMBER CURLUE_OK CURLUPART_URL
    CURL_ERROR_SIZE CURLINFO_RESPONSE_CODE CURLINFO_RETRY_AFTER CURLOPT_CONNECTTIMEOUT
    CURLOPT_ERRORBUFFER CURLOPT_HTTPHEADER CURLOPT_NOPROGRESS CURLOPT_NOSIGNAL CURLOPT_PASSWORD
    CURLOPT_POSTFIELDS CURLOPT_POSTFIELDSIZE_LARGE CURLOPT_TIMEOUT CURLOPT_URL CURLOPT_USERAGENT
    CURLOPT_USERNAME CURLOPT_WRITEDATA CURLOPT_WRITEFUNCTION CURLOPT_XFERINFODATA
    CURLOPT_XFERINFOFUNCTION curl_easy_cleanup curl_easy_escape curl_easy_getinfo curl_easy_init
    curl_easy_perform curl_easy_setopt curl_easy_strerror curl_free curl_slist_append
    curl_slist_free_all curl_url curl_url_cleanup curl_url_set""".split())


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def numbers(version):
    return [int(part) for part in version.split(".")]


def versioned_symbols(which, *files):
    listing = output_of(host.tool("nm"), "--dynamic", "--with-symbol-versions", which, *files)
    return re.findall(r" (\w+)@@?([A-Z]+)_([\d.]+)$", listing, re.M)


def is_old_enough(name, library, version):
    newest = NEWEST_LIBELF if re.match("g?elf", name) else NEWEST_ALLOWED.get(library)
    return not newest or numbers(version) <= numbers(newest)


def too_new(program):
    """A function that only has a newer version here, as fmod does from glibc 2.38, is not new.
    Nor are the names to which newer headers redirect strtol and its like."""
    libraries = re.findall(r"=> (/\S+)", output_of("ldd", program))
    old = {symbol[0] for symbol in versioned_symbols("--defined-only", *libraries)
           if is_old_enough(*symbol)}
    used = versioned_symbols("--undefined-only", program)
    assert used
    return [f"{name}@{library}_{version}" for name, library, version in used
            if not is_old_enough(name, library, version)
            and name.removeprefix("__isoc23_") not in old]


@pytest.mark.parametrize("program", ["stackd", "stackctl", "libstackd-heap.so"])
def test_no_function_is_too_new(program):
    assert too_new(build.BUILD_DIR / program) == []


def test_nothing_of_libcurl_is_too_new():
    code = "".join(path.read_text() for path in (build.SOURCE_DIR / "src").rglob("*.[ch]"))
    used = set(re.findall(r"\bCURL\w*|\bcurl_\w+(?=\()", code))
    assert used and not used - IN_CURL_7_76
