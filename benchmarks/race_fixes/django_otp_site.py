"""Signs a user in with a backup code, which django-otp must accept only once."""

import os
import sys

import django
from django.conf import settings
from django.core.management import call_command
from django.http import HttpResponse
from django.urls import path


def sign_in(request):
    from django_otp import match_token

    return HttpResponse(status=200 if match_token(user, "backup") else 403)


urlpatterns = [path("", lambda _: HttpResponse()), path("sign-in", sign_in)]
settings.configure(
    SECRET_KEY="none",
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=[*(f"django.contrib.{app}" for app in ("auth", "contenttypes")), "django_otp.plugins.otp_static"],
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}},
)
django.setup()
call_command("migrate", verbosity=0)
user = django.contrib.auth.get_user_model().objects.create(username="demo")
user.staticdevice_set.create().token_set.create(token="backup")
call_command("runserver", f"127.0.0.1:{sys.argv[1]}", use_reloader=False, skip_checks=True)
