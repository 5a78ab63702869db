"""The system's Firefox, driven over WebDriver BiDi. It looks up no name, so it reaches nothing but loopback."""

import shutil

PATH = next(filter(None, map(shutil.which, ("firefox-esr", "firefox"))), None)
_LOOPBACK_ONLY = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


def launch(playwright):
    return playwright.firefox.launch(
        channel="moz-firefox", executable_path=PATH, firefox_user_prefs=_LOOPBACK_ONLY
    )
