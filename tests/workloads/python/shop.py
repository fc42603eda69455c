"""A Django site in one file, for gunicorn: its page validates a form and renders a table."""

from django import forms
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.template import engines
from django.urls import path

settings.configure(
    ALLOWED_HOSTS=["127.0.0.1"],
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        "django.middleware.gzip.GZipMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
    ],
    ROOT_URLCONF=__name__,
    SECRET_KEY="only for a benchmark",
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
)
application = get_wsgi_application()

PAGE = engines["django"].from_string(
    "<table>{% for item in items %}<tr><td>{{ item.name|title }}"
    "<td>{{ item.price|floatformat:2 }}{% endfor %}</table>"
)


class Search(forms.Form):
    count = forms.IntegerField(min_value=1, max_value=100)


def catalogue(request):
    search = Search(request.GET)
    count = search.cleaned_data["count"] if search.is_valid() else 20
    items = [{"name": "item %d" % i, "price": i * 1.25} for i in range(count)]
    return HttpResponse(PAGE.render({"items": items}))


urlpatterns = [path("", catalogue)]
