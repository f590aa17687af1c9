"""The knowledge routes."""

from fastapi import APIRouter

router = APIRouter()
