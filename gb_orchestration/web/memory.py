"""The routes of eval mode."""

from fastapi import APIRouter

router = APIRouter()
