"""The reference routes."""

from fastapi import APIRouter

router = APIRouter()
