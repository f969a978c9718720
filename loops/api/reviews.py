"""The endpoints of reviews."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from common.api.base import PageQuery
from common.api.documenting import documented, page_of
from loops.api import shapes
from loops.api.base import PipelineEndpoint
from loops.api.runs import NoteBody
from loops.models import Review
from loops.runs.reviewing import UNCHANGED, approve, describe_review, reject

_DECISION_RESPONSES = {200: shapes.Review, 409: "The review was already decided."}


class ReviewQuery(PageQuery):
    run: UUID | None = None
    status: Review.Status | None = None


class ApproveBody(NoteBody):
    value: Any = None


class ReviewEndpoint(PipelineEndpoint):
    needs = {"GET": ("loops.view_review",), "POST": ("loops.decide_review",)}

    def reviews(self) -> QuerySet[Review]:
        return Review.objects.filter(run__in=self.runs()).select_related("decided_by", "run")

    def review(self, id: UUID) -> Review:
        return get_object_or_404(self.reviews(), pk=id)


class ReviewList(ReviewEndpoint):
    @documented("listReviews", "List reviews, oldest first", {200: page_of(shapes.Review)}, query=ReviewQuery)
    def get(self, request: Request) -> Response:
        query = self.query(ReviewQuery)
        reviews = self.reviews().filter(**query.model_dump(include={"run", "status"}, exclude_none=True))
        return self.page(reviews, "created_at", query, lambda page: list(map(describe_review, page)))


class ReviewDetail(ReviewEndpoint):
    @documented("getReview", "Read a review", {200: shapes.Review})
    def get(self, request: Request, id: UUID) -> Response:
        return Response(describe_review(self.review(id)))


class Approve(ReviewEndpoint):
    @documented(
        "approveReview",
        "Approve a review, optionally with an edited value",
        _DECISION_RESPONSES,
        body=ApproveBody,
        example={},
    )
    def post(self, request: Request, id: UUID) -> Response:
        review, body = self.review(id), self.body(ApproveBody)
        value = body.value if "value" in body.model_fields_set else UNCHANGED
        return Response(describe_review(approve(review, self.user, value, body.note)))


class Reject(ReviewEndpoint):
    @documented("rejectReview", "Reject a review", _DECISION_RESPONSES, body=NoteBody, example={"note": "Not ordered"})
    def post(self, request: Request, id: UUID) -> Response:
        return Response(describe_review(reject(self.review(id), self.user, self.body(NoteBody).note)))
