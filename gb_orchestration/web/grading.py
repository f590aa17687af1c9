"""The grading routes."""

from fastapi import APIRouter

router = APIRouter()
